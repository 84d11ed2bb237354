"""Measure prediction across platforms, panels, the replication test, and the time of train and validate.

Usage: python bench/transfer.py [features] [platforms] [panels] [replication] [time]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import OMITYPE, SHARED, measure_rounds
from tables import format_markdown, write_region

import omitype
from omitype.transfer import TrainOptions, train_model, validate_model

# The training and the test data, each as a cohort and an omic.
PLATFORM_PAIRS = [
    ("cohorts/tcga_brca/mrna", "external/metabric/mrna"),
    ("external/brca_nki/mrna", "external/brca_vdx/mrna"),
    ("external/brca_vdx/mrna", "external/brca_nki/mrna"),
    ("cohorts/tcga_brca/mrna", "external/cptac_brca/protein"),
    ("external/cptac_brca/protein", "cohorts/tcga_brca/mrna"),
    ("external/cptac_coad/mrna", "external/cptac_coad/protein"),
]
PANEL_COHORTS = ("tcga_brca", "tcga_lgg", "tcga_kirc", "tcga_lihc")
PANEL_SIZE = 50
MAX_SINGLE_SAMPLES = 150
SIMULATION_COUNT = 30
# The class proportions of the validation cohort. Discovery has the first three classes, in equal parts.
SCENARIOS = {
    "The same mix": (1 / 3, 1 / 3, 1 / 3, 0),
    "Another mix": (0.6, 0.25, 0.15, 0),
    "One subtype absent": (0.5, 0.5, 0, 0),
    "One subtype replaced by a new one": (1 / 3, 1 / 3, 0, 1 / 3),
    "No subtypes, the same covariance": (0, 0, 0, 0),
}


def read_omic(path: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return an omic and the published labels, in one spelling for all cohorts."""
    table = pd.read_csv(SHARED / f"data/{path}.csv.gz", index_col=0)
    labels = pd.read_csv((SHARED / f"data/{path}").with_name("clinical.csv"), index_col=0)["label"]
    return table, labels.reindex(table.index).dropna().str.removeprefix("BRCA.").str.removesuffix("-like")


def measure_feature_subsets() -> None:
    """Compare the labels from random subsets of the genes with those from all, on held-out samples."""
    rows = {}
    for name in PANEL_COHORTS:
        table = read_omic(f"cohorts/{name}/mrna")[0].sample(frac=1, random_state=0)
        training, test = table[: len(table) * 3 // 5], table[len(table) * 3 // 5 :]
        model, row = omitype.Consensus().fit(training), {}
        for heading, count in (("74% of the genes", round(0.74 * table.shape[1])), ("47 genes", 47)):
            prediction = model.assign(test.sample(count, axis=1, random_state=0))
            row[f"Agreement, {heading}"] = (prediction.table["subtype"] == model.assign(test).table["subtype"]).mean()
            row[f"Expected, {heading}"] = prediction.adaptation.expected_accuracy
        rows[f"`{name}`"] = row
    write_table("predict.md", "features", rows, "Cohort")


def measure_platforms() -> None:
    """Train on published labels, and predict another platform's cohort as a whole and sample by sample."""
    rows = {}
    for training_path, test_path in PLATFORM_PAIRS:
        (training_table, training_labels), (table, labels) = read_omic(training_path), read_omic(test_path)
        model, labels = train_model(training_table, training_labels).model, labels[labels.isin(training_labels)]
        prediction = model.assign(table)
        samples = labels.sample(min(len(labels), MAX_SINGLE_SAMPLES), random_state=0).index
        single_labels = pd.concat(model.assign(table.loc[[sample]]).table["subtype"] for sample in samples)
        rows[" → ".join(f"`{path.partition('/')[2]}`" for path in (training_path, test_path))] = {
            "Shared features": len(prediction.adaptation.omics["omic"].indices),
            "Accuracy": (prediction.table["subtype"][labels.index].astype(str) == labels).mean(),
            "Expected": prediction.adaptation.expected_accuracy,
            "Accuracy, each sample alone": (single_labels.astype(str) == labels[samples]).mean(),
        }
    write_table("predict.md", "platforms", rows, "Training → test", digits=3)


def measure_panels() -> None:
    """Reproduce Consensus's subtypes of all omics from a panel of genes."""
    rows, options = {}, TrainOptions(panel_size=PANEL_SIZE)
    for name in PANEL_COHORTS:
        cohort = omitype.read(SHARED / "data/cohorts" / name)
        labels, mrna = omitype.Consensus().fit_predict(cohort), {"mrna": cohort["mrna"]}
        scores = train_model(mrna, labels, options).summarize()
        shuffled_labels = labels.sample(frac=1, random_state=0).set_axis(labels.index)
        shuffled_scores = train_model(mrna, shuffled_labels, options).summarize()
        rows[f"`{name}`"] = {
            "Subtypes": labels.nunique(),
            "All genes": scores["all_features_accuracy"],
            f"{PANEL_SIZE} genes": scores["accuracy"],
            f"{PANEL_SIZE} genes, shuffled labels": shuffled_scores["accuracy"],
            "Largest subtype": shuffled_scores["majority_accuracy"],
        }
    write_table("train.md", "panels", rows, "Cohort", digits=3)


def measure_replication() -> None:
    """Count how often present and absent subtypes replicate, on another platform with half of the features."""
    counts = {scenario: np.zeros(2) for scenario in SCENARIOS}
    for seed in range(SIMULATION_COUNT):
        rng = np.random.default_rng(seed)
        means, loadings = rng.normal(0, 0.5, (2, 4, 400))
        classes = np.arange(201) % 3
        noise = rng.normal(size=(len(classes), 4)) @ loadings + rng.normal(size=(len(classes), 400))
        model = omitype.Consensus(3).fit(pd.DataFrame(8 + means[classes] + noise).add_prefix("gene"))
        subtypes = model.labels_.groupby(classes).median().astype(int).to_numpy()
        for scenario, proportions in SCENARIOS.items():
            if any(proportions):
                signal = means[rng.choice(4, 150, p=proportions)]
            else:
                signal = rng.normal(size=(150, 3)) @ (means[:3] - means[:3].mean(axis=0)) / np.sqrt(3)
            values = signal + rng.normal(size=(150, 4)) @ loadings + rng.normal(0, 1.12, (150, 400))
            values = values * rng.uniform(0.5, 2, 400) + rng.normal(5, 2, 400)
            replication = validate_model(model, pd.DataFrame(values[:, :200]).add_prefix("gene")).replication
            is_replicated, is_present = (
                replication.loc[subtypes, "replicated"].to_numpy(),
                np.array(proportions[:3]) > 0,
            )
            counts[scenario] += is_replicated[is_present].sum(), is_replicated[~is_present].any()
    rows = {}
    for scenario, (true_count, false_count) in counts.items():
        present_count = np.count_nonzero(SCENARIOS[scenario][:3])
        rows[scenario] = {
            "Present subtypes that replicate": true_count / (SIMULATION_COUNT * present_count)
            if present_count
            else None,
            "Runs in which an absent one does": false_count / SIMULATION_COUNT if present_count < 3 else None,
        }
    write_table("validation.md", "replication", rows, "Validation cohort")


def measure_time() -> None:
    """Time the commands with their reports, on the same 1,095 tumours."""
    cohort = SHARED / "data/cohorts/tcga_brca"
    with tempfile.TemporaryDirectory() as name:
        results = Path(name, "run")
        commands = {
            "run": ["run", cohort, "--out", results],
            "validate": ["validate", results, cohort, "--out", Path(name, "validate")],
            "train": ["train", results, cohort, "--out", Path(name, "train")],
            "train --panel-size 50": ["train", results, cohort, "--panel-size", 50, "--out", Path(name, "panel")],
        }
        measurements = measure_rounds(1, [[*OMITYPE, *arguments] for arguments in commands.values()])
    rows = {
        f"`{name}`": {"Seconds": seconds, "Ratio to `run`": seconds / measurements[0].seconds, "MB": round(megabytes)}
        for name, (seconds, megabytes, _) in zip(commands, measurements, strict=True)
    }
    write_table("train.md", "time", rows, "Command")


def write_table(page_name: str, region_name: str, rows: dict[str, dict], heading: str, digits: int = 2) -> None:
    """Write rows of numbers into the manual."""
    table = pd.DataFrame.from_dict(rows, "index", dtype=object).rename_axis(heading)
    table = table.map(lambda value: f"{value:.{digits}f}" if isinstance(value, float) else value, na_action="ignore")
    write_region(page_name, region_name, format_markdown(table))


BENCHMARKS = {
    "features": measure_feature_subsets,
    "platforms": measure_platforms,
    "panels": measure_panels,
    "replication": measure_replication,
    "time": measure_time,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[benchmark_name]()
