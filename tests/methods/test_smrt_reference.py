"""PINS and SMRT on real data: against PINSPlus 2.0.7, and on a cohort whose complete patients lack a disease."""

import numpy as np
import pandas as pd
import pytest
from shared_data import get_shared_path
from sklearn.metrics import adjusted_rand_score

from omitype import SMRT
from omitype.methods.perturbation import stability
from omitype.methods.perturbation.stability import CLUSTERERS, compute_connectivity, run_perturbations
from omitype.numeric.metrics import compute_rand_index


def read_reference_table(relative_path, **options):
    return pd.read_csv(get_shared_path(f"reference/{relative_path}.csv.gz"), **options)


def compute_r_weighted_auc(result):
    """R weighs each perturbation by how many others have exactly its AUC."""
    values, counts = np.unique(compute_rand_index(result.labels, result.perturbed_labels), return_counts=True)
    return 1 - (1 - np.average(values, weights=counts**2)) * (1 - 1 / len(result.labels))


def test_uncorrected_aucs_match_r(monkeypatch):
    monkeypatch.setattr(stability, "MIN_PERTURBATIONS", 100)  # R's five seeds have at min_ari as many
    sample_ids = read_reference_table("pinsplus/omic_labels").query("seed == 1").groupby(["case", "omic"])["sample"]
    rng, errors = np.random.default_rng(0), {}
    for (case, omic), expected in read_reference_table("pinsplus/auc").groupby(["case", "omic"]):
        values = (
            read_reference_table(f"inputs/{case}/{omic}", index_col=0)
            .loc[sample_ids.get_group((case, omic))]
            .to_numpy()
        )
        left, singular_values, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
        scores = (left * singular_values)[:, : expected["n_components"].iloc[0]].astype(np.float32)
        for k, aucs in expected.groupby("k")["auc"]:
            result = run_perturbations(scores, expected["noise_sd"].iloc[0], [k], CLUSTERERS["kmeans"], rng)[k]
            errors[case, omic, k] = {
                "unweighted": result.auc - aucs.mean(),
                "weighted": compute_r_weighted_auc(result) - aucs.mean(),
            }
    errors = pd.DataFrame(errors).T.abs()
    print(errors.agg(["size", "mean", "max", lambda column: (column <= 0.03).sum()]), errors[errors.max(axis=1) > 0.03])
    # Where two partitions of noise nearly tie, the AUC depends on which of them the original run found.
    assert (errors["weighted"] > 0.03).sum() <= 2
    assert errors["unweighted"].mean() < 0.01
    assert errors["unweighted"].max() < 0.06


def test_connectivity_matches_r():
    values = read_reference_table("inputs/aml2004/gene", index_col=0).to_numpy()
    left, singular_values, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    noise = np.median(values.std(axis=0, ddof=1))
    results = run_perturbations(left * singular_values, noise, [4], CLUSTERERS["kmeans"], np.random.default_rng(0))
    original, perturbed = (
        read_reference_table(f"pinsplus/aml2004_seed1_{kind}_k4", index_col=0) for kind in ("original", "perturbed")
    )
    np.testing.assert_array_equal(np.equal.outer(results[4].labels, results[4].labels), original)
    assert np.abs(compute_connectivity(results) - perturbed.to_numpy()).mean() < 0.02


@pytest.mark.parametrize(
    ("case", "omics", "n_clusters", "min_ari"),
    [
        ("nemo_sample", ["omic1", "omic2"], 2, 0.95),  # R's second stage makes 11 to 16 groups
        ("complementary", ["a", "b", "c"], 3, 0.95),  # R: 2
        ("partial", ["a", "b", "c"], 3, 0.9),  # R: 9
        ("partial_disjoint", ["a", "b"], 3, 0.8),  # R: 4 to 9
        ("digits", ["fourier", "pixels"], 3, 0.9),  # R: 4 to 12
    ],
)
def test_true_classes_are_found_where_r_misses_them(case, omics, n_clusters, min_ari):
    model = SMRT().fit({name: read_reference_table(f"inputs/{case}/{name}", index_col=0) for name in omics})
    truth = read_reference_table(f"inputs/{case}/truth", index_col=0).iloc[:, 0]
    ari = adjusted_rand_score(truth[model.labels_.index], model.labels_)
    print(f"{case}: {model.n_clusters_} subtypes, ARI {ari:.2f}")
    assert model.n_clusters_ == n_clusters
    assert ari >= min_ari


def test_glioblastoma_is_found_though_none_has_every_omic():
    directory = get_shared_path("data/cohorts/tcga_gbmlgg")
    omics = {file.name.split(".")[0]: pd.read_csv(file, index_col=0) for file in directory.glob("*.csv.gz")}
    model = SMRT().fit(omics)
    # Those who have protein alone are left out: even a trained classifier barely tells the diseases apart by it.
    labels = model.labels_[omics["mrna_hypoxia"].index]
    is_glioblastoma = pd.read_csv(directory / "clinical.csv", index_col=0)["cancer_type"][labels.index] == "GBM"
    # Glioblastoma may form several subtypes, so every subtype in which it is the majority counts.
    in_subtype = is_glioblastoma.groupby(labels).transform("mean") > 0.5
    recall, precision = in_subtype[is_glioblastoma].mean(), is_glioblastoma[in_subtype].mean()
    print(f"Glioblastoma subtypes: recall {recall:.0%}, precision {precision:.0%}")
    assert recall > 0.55
    assert precision > 0.55  # 23% in the cohort
    assert any("widened" in note for note in model.result_.notes)
