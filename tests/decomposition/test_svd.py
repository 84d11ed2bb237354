import dask.array as da
import numpy as np
import pytest
from scipy.linalg import subspace_angles

from omitype import Cohort
from omitype.decomposition import svd
from omitype.preprocessing import PreprocessOptions, preprocess_cohort


def compute_components(values):
    return preprocess_cohort(Cohort({"a": values}), PreprocessOptions(preprocess="none"))["a"].compute_components()


@pytest.mark.parametrize("shape", [(200, 3_000), (1_500, 400), (1_600, 1_400), (6_000, 100), (12_000, 800)])
def test_components_capture_a_weak_signal(shape):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(shape, np.float32)
    amplitude = 3 * (shape[1] / shape[0]) ** 0.25 + 1
    values += amplitude * rng.normal(size=(shape[0], 4)) @ np.linalg.qr(rng.normal(size=(shape[1], 4)))[0].T
    components = compute_components(da.from_array(values, (700, 300)))
    centered = values - values.mean(axis=0)
    exact_eigenvalues = np.linalg.svd(centered, compute_uv=False)[:4] ** 2
    assert (components.scores[:, :4].astype(float) ** 2).sum() > 0.95 * exact_eigenvalues.sum()
    np.testing.assert_allclose(components.scores, centered @ components.basis, atol=0.1)
    np.testing.assert_allclose(components.squared_norms, (centered**2).sum(axis=1), rtol=1e-3)


def test_components_capture_a_rare_group():
    values = np.random.default_rng(1).standard_normal((30_000, 800), np.float32)
    values[:25, :40] += 2.5
    direction = (np.arange(800) < 40)[:, None].astype(float)
    assert np.cos(subspace_angles(compute_components(values).basis, direction))[0] > 0.8


def test_gram_matrix_in_single_precision_is_accurate(monkeypatch):
    monkeypatch.setattr(svd, "MAX_DOUBLE_PRECISION_MULTIPLICATIONS", 0)
    values = np.random.default_rng(0).standard_normal((20, 100_000), np.float32)
    expected = values.astype(np.float64) @ values.T
    gram = svd.compute_gram_matrix(da.from_array(values, chunks=(-1, 30_000)), "test")
    np.testing.assert_allclose(gram, expected, atol=2e-6 * expected.max())
