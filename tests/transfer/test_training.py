import json

import numpy as np
import pandas as pd
import pytest
from planted_cohorts import make_planted_cohort, read_labels_csv, write_omics
from scipy.special import softmax
from scipy.stats import chi2, false_discovery_control

import omitype
from omitype import InputError
from omitype.cli import main
from omitype.transfer import TrainOptions, train_model
from omitype.transfer.screening import compute_weights

OMICS, TRUE_CODES = make_planted_cohort(150, (60, 40), distance=9, present=0.7)
LABELS = TRUE_CODES.map({0: "Basal", 1: "Luminal A", 2: "=Her2"}).rename("pam50")


def apply_formula(panel, omics, subtypes):
    """Compute the probabilities as the report's formula states them."""
    scores = pd.DataFrame(0.0, LABELS.index, subtypes)
    for name, rows in panel.groupby("omic"):
        rows = rows.set_index("feature")
        values = omics[name][rows.index]
        if rows["pseudocount"].notna().all():
            values = np.log2(values.clip(lower=0) + rows["pseudocount"])
        if rows["reference"].notna().all():
            values = values.sub((values - rows["reference"]).mean(axis=1), axis=0)
        values = ((values.clip(rows["low"], rows["high"], axis=1) - rows["center"]) * rows["scale"]).fillna(0)
        for subtype in subtypes:
            scores.loc[values.index, subtype] += values @ rows[f"weight_{subtype}"] + rows[f"intercept_{subtype}"].sum()
    return pd.DataFrame(softmax(scores, axis=1), scores.index, subtypes)


def test_panel_file_and_formula_reproduce_the_model(tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(5 + 0.4 * OMICS["a"] + rng.normal(0, 0.5, (150, 1))))
    omics = OMICS | {"a": pd.DataFrame(counts, OMICS["a"].index, OMICS["a"].columns)}
    pd.DataFrame({"age": 50, "pam50": LABELS}).to_csv(labels_path := tmp_path / "published.csv")
    arguments = [labels_path, write_omics(omics, tmp_path / "data"), "--label-column", "pam50", "--panel-size", 30]
    output_directory = tmp_path / "out"
    assert main(["train", *map(str, arguments), "--out", str(output_directory), "--quiet"]) == 0

    summary = json.loads((output_directory / "summary.json").read_text())
    assert summary["cross_validation"]["accuracy"] > 0.95
    assert not summary["skipped"]
    assert "weight_k[j]" in (output_directory / "report.html").read_text()
    labels = read_labels_csv(output_directory)
    assert list(labels) == ["subtype", "confidence", "outlier"]
    assert (labels["subtype"] == LABELS[labels.index]).mean() > 0.97
    panel = pd.read_csv(output_directory / "panel.csv")
    assert (len(panel), set(panel["omic"])) == (30, {"a", "b"})
    assert panel.loc[panel["omic"] == "a", ["pseudocount", "reference"]].notna().all(axis=None)
    panel_omics = {name: omics[name][rows["feature"]] for name, rows in panel.groupby("omic")}
    probabilities = omitype.load(output_directory).predict_proba(panel_omics)
    expected = apply_formula(panel, omics, probabilities.columns)
    np.testing.assert_allclose(probabilities, expected.loc[probabilities.index], atol=1e-4)


@pytest.mark.parametrize("panel_size", [None, 10])
def test_shuffled_labels_give_chance_accuracy(panel_size):
    table = make_planted_cohort(90, (3_000,), distance=30)[0]["a"]
    labels = pd.Series(np.random.default_rng(5).permutation(np.arange(90) % 3), table.index)
    training = train_model(table, labels, TrainOptions(panel_size=panel_size))
    assert training.summarize()["accuracy"] < 0.45
    assert "chance_accuracy" in [diagnostic.code for diagnostic in training.diagnostics]


def test_few_markers_among_many_features_are_found():
    values = np.random.default_rng(0).normal(size=(150, 3_000))
    values[:, :9] += 2.5 * (np.arange(9) % 3 == TRUE_CODES.to_numpy()[:, None])
    training = train_model(pd.DataFrame(values, LABELS.index).add_prefix("g"), LABELS, TrainOptions(panel_size=9))
    assert set(training.panel["feature"]) == {f"g{index}" for index in range(9)}
    assert training.curve["accuracy"].loc[[9, 3_000]].min() > 0.95


def test_any_one_omic_classifies_and_row_order_has_no_effect():
    training = train_model(OMICS, LABELS[:100])
    for name, table in OMICS.items():
        labels = training.model.predict({name: table[table.index >= LABELS.index[100]]})
        assert (labels.astype(str) == LABELS[labels.index]).mean() > 0.95
    reordered = train_model({name: table[::-1] for name, table in OMICS.items()}, LABELS[:100][::-1])
    pd.testing.assert_frame_equal(reordered.predictions, training.predictions)


def test_trained_model_labels_another_platform():
    model = train_model({"a": OMICS["a"][:100]}, LABELS).model
    labels = model.assign({"a": 2 ** (8 + OMICS["a"].iloc[100:, :45])}).table["subtype"]
    assert (labels.astype(str) == LABELS[labels.index]).mean() > 0.95


@pytest.mark.parametrize(
    ("labels", "panel_size", "message"),
    [
        (LABELS[LABELS == "Basal"], None, "at least 2 subtypes"),
        (LABELS.rename(str.upper), None, "got 0"),
        (LABELS, 0, "`panel_size` must be an integer from 1 to 100"),
        (LABELS, 101, "`panel_size` must be an integer from 1 to 100"),
    ],
)
def test_invalid_input_is_refused(labels, panel_size, message):
    with pytest.raises(InputError, match=message):
        train_model(OMICS, labels, TrainOptions(panel_size=panel_size))


def test_feature_weights_use_the_benjamini_hochberg_adjustment():
    statistics = np.random.default_rng(0).noncentral_chisquare(2, np.linspace(0.01, 12, 200))
    q_values = false_discovery_control(chi2.sf(statistics, 2))
    np.testing.assert_allclose(compute_weights(statistics, 3), np.maximum((1 - q_values) ** 2, 1e-6))
