"""Clustering of partial omics, against k-NN imputation followed by the same method."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import nan_euclidean_distances

import omitype
from experiments.data import (
    METHODS,
    NEMO_PAPER_CANCERS,
    build_table,
    compute_ari,
    compute_survival_p_value,
    format_mean,
    format_survival_score,
    read_cohort,
)

type Omics = Mapping[str, pd.DataFrame]

N_SEEDS = 5
N_DONORS = 10


class Trial(NamedTuple):
    omics: Omics
    masked_omic: str  # the omic from which samples are removed
    score_labels: Callable[[pd.Series], float]


def run_simulation() -> list[pd.DataFrame]:
    trials, noisy_trials = [], []
    for seed in range(N_SEEDS):
        cohort = omitype.simulate(300, 500, omics=2, clusters=2, missing=0, effect=0.25, seed=seed)
        omics = {name: omic.to_frame() for name, omic in cohort.items()}
        noise = pd.DataFrame(np.random.default_rng([seed, 3]).normal(size=(300, 500)), cohort.samples)
        trials.append(Trial(omics, "omic2", partial(compute_ari, truth=cohort.clinical.table["label"])))
        noisy_trials.append(trials[-1]._replace(omics=omics | {"noise": noise}))
    return [
        _compare_imputation(trials, (0, 0.4, 0.8), "ARI, two omics", format_mean, n_clusters=2),
        _compare_imputation(noisy_trials, (0, 0.4, 0.8), "ARI, with a noise omic", format_mean, n_clusters=2),
    ]


def run_digits() -> list[pd.DataFrame]:
    cohort, trials = read_cohort("handwritten"), []
    truth = cohort.clinical.table["label"]
    for seed in range(N_SEEDS):
        images = cohort.subset(truth.groupby(truth).sample(50, random_state=seed).index)
        views = {name: images[name].to_frame() for name in ("pix", "fou")}
        trials.append(Trial(views, "fou", partial(compute_ari, truth=truth)))
    return [_compare_imputation(trials, (0, 0.5), "ARI, digits", format_mean, n_clusters=10)]


def run_cancers() -> list[pd.DataFrame]:
    trials = []
    for name in NEMO_PAPER_CANCERS:
        is_measured = read_cohort(name).measured
        mrna_name = next(omic for omic in is_measured if omic.startswith("mrna"))
        cohort = read_cohort(name).subset(is_measured.index[is_measured[mrna_name] & (is_measured.sum(axis=1) > 1)])
        omics = {omic_name: omic.to_frame() for omic_name, omic in cohort.items()}
        trials.append(Trial(omics, mrna_name, partial(compute_survival_p_value, name)))
    return [_compare_imputation(trials, (0, 0.3, 0.7), "Mean −log10 p, ten cancers", format_survival_score)]


def _compare_imputation(
    trials: list[Trial],
    missing_fractions: tuple[float, ...],
    quantity: str,
    format_scores: Callable[[Iterable[float]], str],
    n_clusters: int | None = None,
) -> pd.DataFrame:
    scores: dict[str, dict[str, list[float]]] = {method: defaultdict(list) for method in METHODS}
    for fraction in missing_fractions:
        for seed, (omics, masked_omic, score_labels) in enumerate(trials):
            masked = {**omics, masked_omic: omics[masked_omic].sample(frac=1 - fraction, random_state=seed)}
            variants = {f"{fraction:.0%} missing": masked}
            if fraction:
                variants[f"{fraction:.0%} imputed"] = _impute_omic(masked, masked_omic)
            for method, estimator in METHODS.items():
                for row, variant in variants.items():
                    scores[method][row].append(score_labels(estimator(n_clusters).fit_predict(variant).dropna()))
    columns = {method: {row: format_scores(values) for row, values in rows.items()} for method, rows in scores.items()}
    return build_table(columns, quantity)


def _impute_omic(omics: Omics, masked_omic: str) -> Omics:
    """Give each sample without the omic the mean of its nearest donors, by the ranks of its other features.

    scikit-learn's KNNImputer would use distances on raw values, which read counts and outliers dominate.
    """
    ranks = pd.concat([omic.rank(pct=True) for name, omic in omics.items() if name != masked_omic], axis=1)
    donors = omics[masked_omic]
    recipients = ranks.index.difference(donors.index)
    distances = nan_euclidean_distances(ranks.loc[recipients].to_numpy(), ranks.loc[donors.index].to_numpy())
    values = donors.fillna(donors.mean()).to_numpy()[distances.argsort()[:, :N_DONORS]].mean(axis=1)
    return {**omics, masked_omic: pd.concat([donors, pd.DataFrame(values, recipients, donors.columns)])}
