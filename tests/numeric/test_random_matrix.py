import numpy as np
import pytest

from omitype.numeric.random_matrix import (
    compute_heteroscedastic_bound,
    compute_marchenko_pastur_bound,
    compute_tracy_widom_margin,
)


@pytest.mark.parametrize("shape", [(400, 100), (100, 400)])
@pytest.mark.parametrize("log_deviation", [0, 0.3])
def test_largest_noise_eigenvalue_is_just_below_the_bound(shape, log_deviation):
    rng = np.random.default_rng(0)
    variances = rng.lognormal(0, log_deviation, shape[1])
    largest_eigenvalue = np.linalg.norm(rng.normal(size=shape) * np.sqrt(variances), 2) ** 2 / shape[0]
    bound = compute_heteroscedastic_bound(shape[0], variances) * compute_tracy_widom_margin(*shape)
    assert 0.8 * bound < largest_eigenvalue < bound


def test_bounds_agree_for_equal_variances():
    expected = compute_marchenko_pastur_bound(300, 70)
    assert compute_heteroscedastic_bound(300, np.full(70, 2.0)) == pytest.approx(2 * expected)
