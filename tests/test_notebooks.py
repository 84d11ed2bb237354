"""Run each notebook as a user would, then check what its text claims."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
# Run in the notebook's kernel, after its last cell.
ASSERTIONS = {
    "1-first-analysis": """
assert model.n_clusters_ == summary["n_clusters"] == 4
assert assessment.tables["known"].loc["label", "ari"] > 0.95
assert logrank_test["p_value"] < 0.001 and not assessment.warnings
assert (output_directory / "results" / "report.html").stat().st_size
""",
    "2-partial-omics-and-new-patients": """
assert (scores["n"] == 600).all() and scores.loc["Consensus", "ari"] > 0.8
assert patients.groupby("omics")["confidence"].mean().is_monotonic_increasing
assert not assess.cautions(model.result_, cohort, cohort.clinical)
assert assess.agreement(prediction.table["subtype"], true_labels)["ari"] > 0.8
assert outlier_table["outlier"].iloc[:3].all() and outlier_table["outlier"].iloc[3:].mean() < 0.05
""",
    "3-large-cohort-on-dask": """
assert (scores["subtypes"] == 3).all() and (scores["ari"] > 0.99).all()
assert (markers["feature"].str.removeprefix("feature").astype(int) <= 300).all()
assert len(pd.read_csv(output_directory / "labels.csv")) == sample_count == 2_500
""",
    "4-discovery-to-validation": """
assert training.curve.loc[20, "accuracy"] > 0.95
assert validation.replication["replicated"].to_dict() == {"A": True, "B": True, "C": False}
assert validation.survival["same_direction"] and summary["survival"]["trend_p_value"] < 0.01
""",
}


@pytest.mark.parametrize("path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_matches_its_text(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code_cells), "Commit notebooks without outputs."

    monkeypatch.setenv("OMITYPE_SAMPLES", "2500")
    notebook.cells.append(nbformat.v4.new_code_cell(ASSERTIONS[path.stem]))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    assert any("image/png" in output.get("data", {}) for cell in code_cells for output in cell.outputs)
    assert [entry.name for entry in tmp_path.iterdir()] == ["output"]
