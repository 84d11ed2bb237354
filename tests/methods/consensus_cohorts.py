"""Simulated cohorts for the tests of Consensus."""

import numpy as np
import pandas as pd

N_FEATURES = 200


def make_frame(values, prefix="a"):
    return pd.DataFrame(values).rename(index="s{:05}".format, columns=f"{prefix}{{}}".format)


def simulate_factors(factors, rng, prefix="a"):
    """Return an omic of unit noise plus each column of `factors` along a random direction."""
    loadings = rng.normal(size=(factors.shape[1], N_FEATURES)) / np.sqrt(N_FEATURES)
    return make_frame(factors @ loadings + rng.normal(size=(len(factors), N_FEATURES)), prefix)


def simulate_clusters(sizes, centers, seed=0):
    """Return two omics in which each cluster lies at its row of `centers`, and the true labels."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    omics = {name: simulate_factors(np.asarray(centers, float)[truth], rng, name) for name in "ab"}
    return omics, pd.Series(truth, omics["a"].index)


def simulate_mutations(truth, rng, driver_rate=0.6, burden_deviation=0.8):
    """Return calls with six drivers for each class, and passengers whose rate differs between samples."""
    rates = rng.lognormal(0, burden_deviation, (len(truth), 1)) * rng.lognormal(-3.7, 0.7, N_FEATURES)
    is_driver = np.arange(N_FEATURES) // 6 == truth[:, None]
    return make_frame((rng.random(rates.shape) < np.where(is_driver, driver_rate, 1 - np.exp(-rates))).astype(int), "m")


def observe_latent(data_type, latent, rng):
    """Return the low counts, Dirichlet proportions or ordinal calls of latent values."""
    n_samples, n_features = latent.shape
    latent = latent + rng.normal(0, 0.8, n_features)
    if data_type == "counts":
        return make_frame(rng.poisson(np.exp(latent + rng.normal(0.7, 0.7, (n_samples, 1)))))
    if data_type == "compositional":
        gammas = rng.gamma(3 * n_features * np.exp(latent) / np.exp(latent).sum(axis=1, keepdims=True)) + 1e-12
        return make_frame(gammas / gammas.sum(axis=1, keepdims=True))
    return make_frame(np.digitize(latent + rng.normal(size=latent.shape), [-2.5, -1, 1, 2.5]) - 2)
