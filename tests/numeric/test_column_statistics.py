import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from omitype.numeric.column_statistics import compute_column_moments, compute_column_quantiles


def make_block(seed, offset=0):
    rng = np.random.default_rng(seed)
    block = (rng.normal(size=(60, 4)) + offset).astype(np.float32)
    block[rng.random(block.shape) < 0.1] = np.nan
    return block


@given(st.integers(0, 10_000), st.integers(1, 59), st.sampled_from([0, 1e3, 1e6]))
def test_merged_moments_are_accurate_at_any_offset(seed, split_index, offset):
    block = make_block(seed, offset)
    merged = compute_column_moments(block[:split_index]).merge(compute_column_moments(block[split_index:]))
    expected = np.nanstd(block.astype(float), axis=0, ddof=1)
    np.testing.assert_allclose(merged.standard_deviation[0], expected, rtol=1e-4)


@given(st.integers(0, 10_000))
def test_grouped_moments_equal_those_of_each_group(seed):
    block = make_block(seed)
    grouped = compute_column_moments(block, np.arange(len(block)) % 3, 3)
    np.testing.assert_allclose(np.array(grouped)[:, 1:2], compute_column_moments(block[1::3]), rtol=1e-5, atol=1e-7)


@given(st.integers(0, 10_000))
def test_quantiles_ignore_values_that_are_not_finite(seed):
    block = make_block(seed)
    quantiles = compute_column_quantiles(np.vstack([block, np.full((2, 4), -np.inf), np.full((1, 4), np.inf)]))
    np.testing.assert_array_equal(quantiles.n_observed, np.isfinite(block).sum(axis=0))
    np.testing.assert_array_equal(
        [quantiles.minimum, quantiles.median, quantiles.maximum],
        np.nanquantile(block, [0, 0.5, 1], axis=0, method="lower"),
    )
