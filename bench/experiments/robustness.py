"""The sensitivity of the results to each method's parameters, and to the seed."""

from itertools import product

import pandas as pd

import omitype
from experiments.data import (
    METHODS,
    NEMO_PAPER_CANCERS,
    build_table,
    compute_ari,
    compute_survival_p_value,
    format_mean,
    format_survival_score,
    get_labels,
    read_cohort,
)

N_SEEDS = 3


def vary_neighbor_count() -> list[pd.DataFrame]:
    columns = {}
    for n_neighbors in range(25, 106, 20):
        labels = {name: _fit_nemo(name, n_neighbors) for name in NEMO_PAPER_CANCERS}
        columns[str(n_neighbors)] = {
            "Mean −log10 p": format_survival_score(compute_survival_p_value(name, labels[name]) for name in labels),
            "ARI with the default": format_mean(compute_ari(labels[name], get_labels(name, "NEMO")) for name in labels),
        }
    return [build_table(columns, "NEMO's neighbors")]


def vary_cluster_count() -> list[pd.DataFrame]:
    def score_survival(method: str, n_clusters: int) -> str:
        labels = {name: get_labels(name, method, n_clusters=n_clusters) for name in NEMO_PAPER_CANCERS}
        return format_survival_score(compute_survival_p_value(name, labels[name]) for name in labels)

    columns = {f"{k} subtypes": {method: score_survival(method, k) for method in METHODS} for k in (2, 4, 8, 15)}
    return [build_table(columns, "Mean −log10 p")]


def vary_sampled_set() -> list[pd.DataFrame]:
    variants = {"Another seed": {"random_state": 1}}
    variants |= {f"{size:,} sampled": {"sample_size": size} for size in (500, 1_000, 3_000)}
    name, columns = "tcga_pancancer", {}
    for column, params in variants.items():
        labels = get_labels(name, "SMRT", **params)
        columns[column] = {
            "Subtypes": labels.nunique(),
            "ARI with the cancer type": f"{compute_ari(labels, read_cohort(name).clinical.table['label']):.2f}",
            "ARI with the default": f"{compute_ari(labels, get_labels(name, 'SMRT')):.2f}",
        }
    return [build_table(columns, "SMRT, pan-cancer")]


def vary_simulation() -> list[pd.DataFrame]:
    def score_simulation(n_samples: int, n_omics: int, seed: int) -> float:
        cohort = omitype.simulate(n_samples, omics=n_omics, missing=0, seed=seed)
        return compute_ari(omitype.SMRT(random_state=seed).fit_predict(cohort), cohort.clinical.table["label"])

    columns: dict[str, dict[str, str]] = {}
    for n_samples, n_omics in product((1_000, 10_000), (1, 3)):
        min_ari = min(score_simulation(n_samples, n_omics, seed) for seed in range(N_SEEDS))
        columns.setdefault(f"{n_samples:,} samples", {})[f"Omics: {n_omics}"] = f"{min_ari:.3f}"
    return [build_table(columns, f"SMRT's lowest ARI of {N_SEEDS} seeds")]


def _fit_nemo(name: str, n_neighbors: int) -> pd.Series:
    cohort = read_cohort(name)
    neighbor_counts = {omic_name: min(n_neighbors, len(omic.samples) - 1) for omic_name, omic in cohort.items()}
    return omitype.NEMO(n_neighbors=neighbor_counts).fit_predict(cohort).dropna()
