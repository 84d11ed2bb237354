"""Consensus on simulated and real cohorts. The tools and data come from OMITYPE_SHARED.

python bench/consensus.py planted         the number of subtypes and the labels, where there are subtypes
python bench/consensus.py nulls           one subtype where there are none
python bench/consensus.py types           the number of subtypes in low counts, proportions and ordinal calls
python bench/consensus.py trajectories    no `distinct` split in a curved continuum
python bench/consensus.py rare            50 of 50,000 samples with five markers
python bench/consensus.py calibration     confidence and stability against whole refits
python bench/consensus.py large           real cohorts with many classes
python bench/consensus.py speed           CPU time of a fit and of the classifier, against scikit-learn's
"""

import argparse
import sys
import time
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from measure import SHARED
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import omitype
from omitype import Consensus

sys.path.insert(0, str(SHARED / "tools"))  # ahead of this directory, which has an artifacts.py too
import artifacts
import planted
from scorecard import agreement

N_CALIBRATION_REFITS, N_CALIBRATION_BINS = 10, 10


def measure_planted(options: argparse.Namespace) -> None:
    for name, scenario in planted.SCENARIOS.items():
        if len(scenario.shares) == 1:
            continue
        n_samples, n_correct = max(options.samples, 5_000 * (name == "rare")), 0
        for seed in range(options.runs):
            omics, truth = planted.simulate(scenario, n_samples, seed)
            model = Consensus().fit(omics)
            min_ari = 0.85 if name == "weak" else 0.9
            n_correct += model.n_clusters_ == len(scenario.shares) and agreement(truth, model.labels_) >= min_ari
        print(f"{name:16} correct in {n_correct} of {options.runs}", flush=True)


def measure_nulls(options: argparse.Namespace) -> None:
    def simulate_null(name: str, seed: int) -> object:
        if name in planted.SCENARIOS:
            return planted.simulate(planted.SCENARIOS[name], options.samples, seed)[0]
        return artifacts.SCENARIOS[name](np.random.default_rng(seed), np.zeros(options.samples, int), 1)[0]

    for name in ("nothing", "only-gradient", "only-counts", "mutation-burden"):
        n_correct = sum(Consensus().fit(simulate_null(name, seed)).n_clusters_ == 1 for seed in range(options.runs))
        print(f"{name:16} one subtype in {n_correct} of {options.runs}", flush=True)


def measure_data_types(options: argparse.Namespace) -> None:
    def simulate_omic(data_type: str, n_features: int, n_factors: int, n_clusters: int, seed: int) -> np.ndarray:
        rng, shape = np.random.default_rng(seed), (options.samples, n_features)
        latent = rng.normal(size=(len(truth), n_factors)) @ rng.normal(0, 0.5, (n_factors, n_features))
        latent += rng.normal(0, 5 / np.sqrt(n_features), (n_clusters, n_features))[truth % n_clusters] * (
            n_clusters > 1
        )
        latent += rng.normal(0, 0.8, n_features)
        if data_type == "counts":
            return rng.poisson(np.exp(latent + rng.normal(0.7, 0.7, (len(truth), 1))))
        if data_type == "compositional":
            gammas = rng.gamma(3 * n_features * softmax(latent, axis=1)) + 1e-12
            return gammas / gammas.sum(axis=1, keepdims=True)
        return np.digitize(latent + rng.normal(size=shape), [-2.5, -1, 1, 2.5]) - 2

    truth = np.arange(options.samples) % 4
    for data_type in ("counts", "compositional", "ordinal"):
        for n_factors, n_clusters in ((0, 1), (1, 1), (3, 1), (0, 4)):
            cases = list(product((8, 20, 60, 300), range(options.runs)))
            omics = (simulate_omic(data_type, n_features, n_factors, n_clusters, seed) for n_features, seed in cases)
            n_correct = sum(Consensus().fit(omic).n_clusters_ == n_clusters for omic in omics)
            print(f"{data_type:14} {n_factors} factors: {n_clusters} found in {n_correct} of {len(cases)}", flush=True)


def measure_trajectories(options: argparse.Namespace) -> None:
    def simulate_curve(name: str, rng: np.random.Generator) -> np.ndarray:
        pseudotime, noise = rng.random((options.samples, 1)), rng.normal(size=(options.samples, 500))
        if name == "sigmoids":
            return noise + rng.normal(0, 3, 500) / (1 + np.exp(-12 * (pseudotime - rng.random(500))))
        angles = pseudotime * (1.5 if name == "arc" else 2) * np.pi
        return noise + np.hstack([np.cos(angles), np.sin(angles)]) @ rng.normal(size=(2, 500))

    for name in ("sigmoids", "arc", "cycle"):
        models = (Consensus().fit(simulate_curve(name, np.random.default_rng(seed))) for seed in range(options.runs))
        n_distinct = sum(any(node.kind == "distinct" for node in model.result_.tree) for model in models)
        print(f"{name:16} distinct in {n_distinct} of {options.runs}", flush=True)


def measure_rare_group(options: argparse.Namespace) -> None:
    n_detected = 0
    for seed in range(options.runs):
        values = 8 + np.random.default_rng(seed).standard_normal((50_000, 500), np.float32)
        values[:50, :5] += 8
        labels = Consensus().fit_predict(values)
        n_detected += agreement(pd.Series(np.arange(50_000) < 50, labels.index), labels) >= 0.9
    print(f"found in {n_detected} of {options.runs}")


def measure_calibration(options: argparse.Namespace) -> None:
    for path in ("cohorts/tcga_laml", "cohorts/tcga_lihc", "cohorts/tcga_kirc", "external/metabric"):
        cohort, published = read_cohort(path)
        model = Consensus(random_state=options.seed).fit(cohort)
        outcomes, jaccard_indices = [], []
        for seed in range(N_CALIBRATION_REFITS):
            labels = model.labels_.sample(frac=0.8, random_state=seed)
            refit_labels = Consensus(model.n_clusters_).fit_predict(cohort.subset(labels.index))[labels.index]
            overlaps = pd.crosstab(refit_labels, labels)
            rows, columns = linear_sum_assignment(overlaps, maximize=True)
            matches = dict(zip(overlaps.index[rows], overlaps.columns[columns], strict=True))
            outcomes.append(refit_labels.map(matches).eq(labels).astype(float))
            unions = np.add.outer(overlaps.sum(axis=1).to_numpy(), overlaps.sum().to_numpy()) - overlaps
            jaccard_indices.append((overlaps / unions).max())
        is_kept = pd.concat(outcomes)
        confidence = model.confidence_[is_kept.index].to_numpy()
        bins = np.minimum(confidence * N_CALIBRATION_BINS, N_CALIBRATION_BINS - 1).astype(int)
        calibration_error = np.abs(np.bincount(bins, is_kept - confidence)).sum() / len(bins)
        stability_error = (pd.DataFrame(jaccard_indices).mean() - model.result_.stability).abs().mean()
        print(
            f"{path:20} {model.n_clusters_} subtypes, ECE {calibration_error:.3f}, confidence {confidence.mean():.3f}, "
            f"kept {is_kept.mean():.3f}, mean absolute error of stability {stability_error:.2f}",
            flush=True,
        )
        if (is_m3 := published.astype(str).str.contains("M3")).any():
            subtype = model.labels_[published.index[is_m3]].mode()[0]
            print(f"{'':20} confidence in the M3 subtype {model.confidence_[model.labels_ == subtype].mean():.3f}")


def measure_large_cohorts(options: argparse.Namespace) -> None:
    for name in ("tcga_pancancer", "cbmc_citeseq", "handwritten"):
        cohort, published = read_cohort(f"cohorts/{name}")
        models = (Consensus(random_state=seed).fit(cohort) for seed in range(options.runs))
        print(name, *(f"{agreement(published, model.labels_):.3f} ({model.n_clusters_})" for model in models))


def measure_speed(_: argparse.Namespace) -> None:
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    def measure_cpu_seconds(function: Callable[[], object]) -> float:
        start = time.process_time()
        function()
        return time.process_time() - start

    rng = np.random.default_rng(0)
    values = rng.standard_normal((6, 100), np.float32)[rng.integers(6, size=20_000)]
    values += rng.standard_normal(values.shape, np.float32)
    model, peer, scores = Consensus(), GaussianMixture(6, covariance_type="tied"), np.tile(values[:, :50], (50, 1))
    fit_seconds = measure_cpu_seconds(lambda: model.fit(values))
    peer_seconds = measure_cpu_seconds(lambda: peer.fit(PCA(50).fit_transform(values)))
    print(f"fit of 20,000 samples: {fit_seconds:.2f} s; PCA and GaussianMixture at the true count {peer_seconds:.2f} s")
    predict_seconds = measure_cpu_seconds(lambda: model.predictor_.classifier.predict_proba({"omic": scores}))
    peer_seconds = measure_cpu_seconds(lambda: peer.predict_proba(scores))
    print(f"classifier on 1,000,000 samples: {predict_seconds:.2f} s; GaussianMixture {peer_seconds:.2f} s")


def read_cohort(path: str) -> tuple[omitype.Cohort, pd.Series]:
    """Return the omics alone, and the published labels."""
    directory = SHARED / "data" / path
    published = pd.read_csv(directory / "clinical.csv", index_col=0)["label"].dropna().rename(index=str)
    return omitype.read(*sorted(directory.glob("*.csv.gz"))), published


MEASUREMENTS = {
    "planted": measure_planted,
    "nulls": measure_nulls,
    "types": measure_data_types,
    "trajectories": measure_trajectories,
    "rare": measure_rare_group,
    "calibration": measure_calibration,
    "large": measure_large_cohorts,
    "speed": measure_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurement", choices=MEASUREMENTS)
    parser.add_argument("--samples", type=int, default=450)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    MEASUREMENTS[arguments.measurement](arguments)
