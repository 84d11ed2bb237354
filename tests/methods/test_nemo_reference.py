"""NEMO against the outputs of the authors' R package."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from shared_data import get_shared_path
from sklearn.metrics import adjusted_rand_score

from omitype import NEMO

SCALED_CASES = ["nemo_sample", "aml2004", "snf_toy", "digits", "partial", "partial_disjoint", "complementary"]
CASES = [(case, scaling) for case in SCALED_CASES for scaling in ("raw", "zscore")] + [("kirc", "raw")]


@cache
def fit_reference_case(case, scaling):
    files = [
        file
        for file in get_shared_path(f"reference/inputs/{case}").iterdir()
        if file.name[:5] not in ("truth", "survi")
    ]
    omics = {file.name.split(".")[0]: pd.read_csv(file, index_col="sample").rename(index=str) for file in files}
    return NEMO(preprocess="none" if scaling == "raw" else "zscore").fit(omics)


def read_reference_table(name, case, scaling):
    table = pd.read_csv(get_shared_path(f"reference/nemo/{name}.csv.gz"), dtype={"sample": str})
    return table[(table["case"] == case) & (table["scaling"] == scaling)]


def compute_reference_ari(case, scaling):
    labels = read_reference_table("labels", case, scaling).set_index("sample")["label"]
    return adjusted_rand_score(labels, fit_reference_case(case, scaling).labels_[labels.index])


@pytest.mark.parametrize(("case", "scaling"), [pair for pair in CASES if pair != ("digits", "raw")])
def test_affinities_match_r(case, scaling):
    expected = pd.read_csv(get_shared_path(f"reference/nemo/affinity_{case}_{scaling}.csv.gz"), index_col="sample")
    actual = fit_reference_case(case, scaling).affinity_matrix_.loc[expected.columns, expected.columns]
    np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("case", "scaling"), CASES)
def test_cluster_count_matches_r(case, scaling):
    assert (
        fit_reference_case(case, scaling).n_clusters_
        == read_reference_table("summary", case, scaling)["n_clusters"].item()
    )


def test_labels_match_r():
    assert np.mean([compute_reference_ari(*pair) for pair in CASES]) >= 0.95
    for case in ("nemo_sample", "partial", "partial_disjoint", "digits", "complementary"):
        assert compute_reference_ari(case, "zscore") >= 0.95
