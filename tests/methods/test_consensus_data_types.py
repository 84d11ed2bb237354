"""Consensus tests counts, compositions and ordinal calls under their own likelihoods."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from planted_cohorts import compute_ari
from scipy.stats import kstest, norm

from omitype import Cohort, Consensus
from omitype.methods.consensus.latent import _compute_thresholds, _sample_probit, sample_latent_scores

from .consensus_cohorts import observe_latent

DATA_TYPES = ["counts", "compositional", "ordinal"]


@pytest.mark.parametrize(("n_features", "n_factors"), [(8, 0), (20, 1), (20, 3), (60, 3)])
@pytest.mark.parametrize("data_type", DATA_TYPES)
def test_latent_gaussian_factors_are_one_subtype(data_type, n_features, n_factors):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(400, n_factors)) @ rng.normal(0, 0.5, (n_factors, n_features))
    assert Consensus().fit(observe_latent(data_type, latent, rng)).n_clusters_ == 1


@pytest.mark.parametrize("has_missing_values", [False, True])
@pytest.mark.parametrize("data_type", DATA_TYPES)
def test_latent_clusters_are_found(data_type, has_missing_values):
    rng, truth = np.random.default_rng(0), np.arange(400) % 4
    omic = observe_latent(data_type, rng.normal(0, 0.6, (4, 60))[truth], rng)
    if has_missing_values:
        omic.iloc[::20, :5] = np.nan
    model = Consensus().fit(omic)
    assert model.n_clusters_ == 4
    assert compute_ari(pd.Series(truth, omic.index), model.labels_) > 0.85


def test_a_corrected_batch_does_not_reach_the_latent_test():
    rng, batches = np.random.default_rng(0), np.arange(300) % 3
    latent = rng.normal(0, 0.6, (3, 60))[batches] + 3
    omic = observe_latent("counts", latent + rng.normal(0, 0.3, latent.shape), rng)
    cohort = Cohort({"mrna": omic}, pd.DataFrame({"site": batches.astype(str)}, omic.index))
    assert Consensus(batch="site").fit(cohort).n_clusters_ == 1


def test_probit_draws_are_standard_normal_and_keep_the_order_of_the_levels():
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 0, 2, np.nan], (2_000, 1), p=[0.1, 0.6, 0.2, 0.1])
    latent = _sample_probit(*_compute_thresholds(values), np.zeros(values.shape), np.ones(1), rng)
    assert (
        latent[values == -1].max() <= latent[values == 0].min() < latent[values == 0].max() <= latent[values == 2].min()
    )
    assert kstest(latent[np.isnan(values)], norm.cdf).pvalue > 0.01
    assert kstest(latent[:, 0], norm.cdf).pvalue > 0.01


@settings(max_examples=100)
@given(
    data_type=st.sampled_from(DATA_TYPES),
    values=arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 1, 3, 1e7, np.nan, np.inf]),
    ),
)
def test_latent_scores_are_finite_for_degenerate_values(data_type, values):
    scores = sample_latent_scores(values, data_type, np.random.default_rng(0))
    assert len(scores) == len(values)
    assert np.isfinite(scores).all()
