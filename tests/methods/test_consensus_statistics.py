"""The statistical building blocks of Consensus."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.stats import bernoulli, kstest

from omitype.methods.consensus.association import _trade_calls, compute_association_p_values
from omitype.methods.consensus.calibration import fit_calibration, match_labels
from omitype.methods.consensus.ellipticity import compute_ellipticity_p_values
from omitype.methods.consensus.hierarchy import Hierarchy, merge_clusters
from omitype.methods.consensus.likelihoods import BernoulliLikelihood, ClusterMoments
from omitype.methods.consensus.tendency import combine_p_values
from omitype.numeric.metrics import compute_adjusted_rand_index

from .consensus_cohorts import simulate_mutations


def test_the_ellipticity_test_is_not_anticonservative():
    rng = np.random.default_rng(0)
    populations = (rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) for _ in range(100))
    p_values = [combine_p_values(compute_ellipticity_p_values(points)) for points in populations]
    assert kstest(p_values, "uniform", alternative="greater").pvalue > 0.01


def test_the_association_test_ignores_the_burden_and_detects_classes():
    def compute_p_value(n_classes, seed):
        rng = np.random.default_rng(seed)
        calls = simulate_mutations(np.arange(200) % n_classes, rng, driver_rate=0.4).to_numpy(bool)
        return compute_association_p_values(calls[:, :50], calls.sum(axis=1), np.zeros(200, int), rng)[0]

    assert kstest([compute_p_value(1, seed) for seed in range(15)], "uniform", alternative="greater").pvalue > 0.01
    assert compute_p_value(3, 0) < 1e-3


@settings(max_examples=10)
@given(seed=st.integers(0, 1_000), n_strata=st.integers(1, 4))
def test_trades_preserve_the_margins_within_strata(seed, n_strata):
    rng = np.random.default_rng(seed)
    calls, strata = rng.random((41, 12)) < 0.3, rng.integers(n_strata, size=41)
    traded = calls.copy()
    _trade_calls(traded, strata, rng)
    indicators = (strata == np.arange(n_strata)[:, None]).astype(int)
    assert (traded != calls).any()
    np.testing.assert_array_equal(traded.sum(axis=1), calls.sum(axis=1))
    np.testing.assert_array_equal(indicators @ traded, indicators @ calls)


def test_the_bernoulli_discriminant_is_the_log_likelihood():
    rng = np.random.default_rng(0)
    rates, frequencies = rng.uniform(0.1, 0.9, (3, 8)), np.full(8, 0.4)
    moments = ClusterMoments(np.full((3, 1), 1e7), rates - frequencies, np.eye(8))
    slopes, intercepts = BernoulliLikelihood(frequencies, np.eye(8), burden_dispersion=1).compute_discriminant(moments)
    calls = rng.integers(2, size=8)
    expected = bernoulli.logpmf(calls, rates).sum(axis=1)
    np.testing.assert_allclose(slopes @ (calls - frequencies) + intercepts, expected, rtol=1e-4)


@settings(max_examples=10)
@given(seed=st.integers(0, 1_000), n_points=st.integers(2, 12))
def test_merges_of_single_points_equal_scipy_ward(seed, n_points):
    points = np.random.default_rng(seed).normal(size=(n_points, 3))
    hierarchy = Hierarchy(*merge_clusters(points, np.arange(n_points), n_points))
    for count in range(1, n_points):
        expected = cut_tree(ward(points), count)[:, 0]
        assert compute_adjusted_rand_index(hierarchy.cut(count), expected) == pytest.approx(1)


def test_calibration_recovers_the_sharpness_of_the_refits():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([1, 1, 1], 2_000).T.astype(np.float32)
    refit_labels = (4 * np.log(probabilities) + rng.gumbel(size=(16, 3, 2_000))).argmax(axis=1)
    labels = probabilities.argmax(axis=0)
    calibration = fit_calibration(probabilities, labels, (refit_labels + 1) % 3, max_exponent=8)
    confidence = calibration.apply(probabilities, np.ones(2_000, bool)).max(axis=0)
    assert confidence.mean() == pytest.approx((refit_labels == labels).mean(), abs=0.02)
    assert 3 < calibration.exponent < 6


def test_matching_is_one_to_one():
    matched = match_labels(np.array([0, 0, 0, 1, 1, 2]), np.array([2, 2, 2, 2, 2, 0]), n_clusters=3)
    assert matched.tolist() == [2, 2, 2, 1, 1, 0]
