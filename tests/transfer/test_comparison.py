import json

import numpy as np
import pandas as pd
from planted_cohorts import compute_ari, make_planted_cohort, read_labels_csv, write_omics

from omitype.cli import main
from omitype.methods import METHODS


def test_methods_and_other_tools_are_listed_in_a_fixed_order(tmp_path):
    omics, true_labels = make_planted_cohort(60, (30,), distance=14)
    random_labels = pd.Series(np.arange(60) % 2, true_labels.index, name="cluster")
    clinical = pd.DataFrame({"time": 1 + np.arange(60) + 100 * random_labels, "event": 1})
    random_labels.to_csv(tmp_path / "nemo.csv")
    true_labels[:50].rename("cluster").to_csv(tmp_path / "published.csv")
    arguments = [write_omics(omics | {"clinical": clinical}, tmp_path / "data"), "--out", tmp_path / "out", "--quiet"]
    arguments += ["--labels", tmp_path / "nemo.csv", "--labels", tmp_path / "published.csv", "--clusters", 3]
    assert main(["compare", *map(str, arguments)]) == 0

    summary, labels = json.loads((tmp_path / "out/summary.json").read_text()), read_labels_csv(tmp_path / "out")
    table = pd.DataFrame(summary["comparison"]).T
    assert list(table.index) == [*METHODS, "nemo_2", "published"]
    assert list(labels) == ["subtype", "confidence", "outlier", *table.index]
    assert [compute_ari(true_labels, labels[name]) for name in ["subtype", *METHODS]] == [1] * (1 + len(METHODS))
    assert table["stability"].tolist()[: len(METHODS)] == [1] * len(METHODS)
    assert table["survival_p_value"].idxmin() == table["silhouette"].idxmin() == "nemo_2"
    assert (summary["agreement"]["consensus"]["published"], table.loc["published", "n_samples"]) == (1, 50)
    assert "figures/comparison.svg" in summary["files"]
