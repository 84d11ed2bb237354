import json
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
import zarr
from planted_cohorts import compute_ari, make_planted_cohort, read_labels_csv, write_omics
from shared_data import get_shared_path

import omitype
from omitype.cli import main
from omitype.cli.commands import COMMANDS
from omitype.exceptions import AnalysisFailedWarning
from omitype.storage.locking import lock_directory

OMICS, TRUE_LABELS = make_planted_cohort(present=0.7)
SLOW_MODULES = ("sklearn", "distributed", "matplotlib", "lifelines")


def run_command(*arguments):
    return main([*map(str, arguments), "--quiet"])


def run_subtyping(*arguments, output_directory):
    return run_command("run", *arguments, "--out", output_directory, "--no-report")


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text(encoding="utf-8"))


def read_all_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


@pytest.fixture
def data_directory(tmp_path):
    return write_omics(OMICS, tmp_path / "data")


@pytest.mark.parametrize("method", ["consensus", "nemo", "smrt"])
def test_run_then_predict(data_directory, tmp_path, method, capsys):
    assert run_subtyping(data_directory, "--method", method, output_directory=tmp_path / "out") == 0
    assert "150 samples in 3 subtypes" in capsys.readouterr().out
    assert {entry.name for entry in (tmp_path / "out").iterdir()} == {"labels.csv", "summary.json", "model.zarr"}
    labels, summary = read_labels_csv(tmp_path / "out"), read_summary(tmp_path / "out")
    assert list(labels) == ["subtype", "confidence", "outlier"]
    assert compute_ari(TRUE_LABELS, labels["subtype"]) == 1
    assert (summary["method"], summary["omics"]["b"]["n_samples"]) == (method, len(OMICS["b"]))
    assert run_command("predict", tmp_path / "out/model.zarr", data_directory / "b.csv", "--out", tmp_path / "new") == 0
    predicted = read_labels_csv(tmp_path / "new")
    assert list(predicted) == ["subtype", "confidence", "outlier"]
    assert (predicted["subtype"] == labels["subtype"][predicted.index]).all()


def test_demo_and_evaluate(tmp_path):
    assert run_command("demo", "--out", tmp_path) == 0
    true_labels = pd.read_csv(tmp_path / "clinical.csv", index_col=0)["label"]
    assert compute_ari(true_labels, read_labels_csv(tmp_path / "results")["subtype"]) > 0.95
    assert (tmp_path / "results/report.html").exists()
    assert read_summary(tmp_path / "results")["clinical"]["endpoints"]["os"]["unit"] == "days"
    arguments = "--clinical", tmp_path / "clinical.csv", "--out", tmp_path / "evaluation", "--no-report"
    assert run_command("evaluate", tmp_path / "results/labels.csv", *arguments) == 0
    assert read_summary(tmp_path / "evaluation")["survival"] == read_summary(tmp_path / "results")["survival"]
    (tmp_path / "mrna.csv").write_text("user content")
    assert run_command("demo", "--out", tmp_path) == 2
    assert run_command("demo", "--out", tmp_path / "mrna.csv") == 2
    assert (tmp_path / "mrna.csv").read_text() == "user content"


def test_evaluate_warns_about_unmatched_samples(data_directory, tmp_path):
    labels = pd.Series(np.arange(150) % 12 + 1, TRUE_LABELS.index, name="cluster").rename_axis("sample")
    labels.rename(lambda sample: sample if sample < "s000030" else f"{sample}x").to_csv(path := tmp_path / "labels.csv")
    pd.DataFrame({"age": 50}, labels.index).to_csv(clinical := tmp_path / "clinical.csv")
    assert run_command("evaluate", path, data_directory, "--out", tmp_path / "a", "--no-report") == 0
    assert "120 labelled ids name no sample" in read_summary(tmp_path / "a")["warnings"][1]
    assert run_command("evaluate", path, "--clinical", clinical, "--out", tmp_path / "b", "--no-report") == 0
    summary = read_summary(tmp_path / "b")
    assert summary["warnings"][0].startswith("Only 20% of the samples have clinical data")
    assert (summary["clinical"]["n_samples"], list(summary["sizes"])) == (30, list(map(str, range(1, 13))))


def test_evaluate_report_counts_towards_memory_budget(data_directory, tmp_path, capsys):
    TRUE_LABELS.rename("label").to_csv(labels := tmp_path / "labels.csv")
    arguments = "evaluate", labels, data_directory, "--out", tmp_path / "out", "--memory", "400MB"
    assert run_command(*arguments) == 2
    assert "needs about" in capsys.readouterr().err
    assert run_command(*arguments, "--no-report") == 0


def test_run_reads_aml_cohort_directory(tmp_path):
    assert run_subtyping(get_shared_path("data/cohorts/tcga_laml"), "--method", "nemo", output_directory=tmp_path) == 0
    assert len(read_labels_csv(tmp_path)) == 197
    assert read_summary(tmp_path)["survival"]["p_value"] < 0.01


def test_store_and_source_files_give_identical_labels(data_directory, tmp_path, capsys):
    assert run_command("ingest", data_directory, "--out", tmp_path / "cohort.zarr") == 0
    for source, output_directory in ((data_directory, "files"), (tmp_path / "cohort.zarr", "store")):
        assert run_subtyping(source, output_directory=tmp_path / output_directory) == 0
    assert read_labels_csv(tmp_path / "files").equals(read_labels_csv(tmp_path / "store"))
    capsys.readouterr()
    assert run_command("info", data_directory, "--json", "--preprocess", "b=zscore") == 0
    assert json.loads(capsys.readouterr().out)["omics"]["b"]["treatment"] == "zscore"


def test_simulate_stores_true_labels(tmp_path):
    assert (
        run_command("simulate", "--samples", 600, "--features", 400, "--omics", 2, "--out", tmp_path / "sim.zarr") == 0
    )
    cohort = omitype.read(tmp_path / "sim.zarr")
    assert [omic.shape for omic in cohort.values()] == [(600, 400), (480, 400)]
    assert run_subtyping(tmp_path / "sim.zarr", output_directory=tmp_path / "out") == 0
    assert compute_ari(cohort.clinical.table["label"], read_labels_csv(tmp_path / "out")["subtype"]) == 1


def test_options_apply_per_omic(data_directory, tmp_path):
    options = "--preprocess", "none", "--preprocess", "a=ZScore", "--top-features", "b=7", "--clusters", 2
    arguments = data_directory / "a.csv", *options, data_directory / "b.csv", "--method", "nemo", "--metric", "b=cosine"
    assert run_subtyping(*arguments, output_directory=tmp_path / "o") == 0
    summary = read_summary(tmp_path / "o")
    assert [(omic["treatment"], omic["n_features_used"]) for omic in summary["omics"].values()] == [
        ("zscore", 60),
        ("none", 7),
    ]
    assert (summary["n_clusters"], summary["settings"]["metric"]) == (2, {"b": "cosine"})


@pytest.mark.parametrize(
    ("omics", "options", "expected_message"),
    [
        ({"a": OMICS["a"][:4]}, [], "a.csv: subtyping needs at least 10 samples"),
        ({"a": OMICS["a"].iloc[[0, *range(50)]]}, [], "repeated"),
        ({"a": OMICS["a"][:70], "b": OMICS["b"][70:]}, [], "b.csv"),
        (OMICS, ["absent.csv"], "absent.csv"),
        (OMICS, ["--clusters", 500], "--clusters"),
        (OMICS, ["--seed", -1], "--seed"),
        (OMICS, ["--kernel", "paper"], "--method nemo"),
        (OMICS, ["--preprocess", "z=none"], "'z'"),
        (OMICS, ["--batch", "site"], "--clinical"),
        (OMICS, ["--time-column", "days"], "--clinical"),
        (OMICS, ["--memory", "lots"], "--memory"),
        (OMICS, ["--memory", "100MB"], "needs about"),
        (OMICS, ["--workers", 0], "--workers"),
        (OMICS, ["--mutations", "absent.maf"], "absent.maf"),
    ],
)
def test_invalid_input_creates_no_output(tmp_path, capsys, omics, options, expected_message):
    assert run_subtyping(write_omics(omics, tmp_path / "data"), *options, output_directory=tmp_path / "new/out") == 2
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("user_file", ["notes.txt", "figures/user_file.svg", "model.zarr/notes.txt"])
def test_foreign_files_in_output_directory_are_preserved(data_directory, tmp_path, capsys, user_file):
    output_directory = tmp_path / "out"
    assert run_subtyping(data_directory, output_directory=output_directory) == 0
    assert run_subtyping(data_directory, "--clusters", 2, output_directory=output_directory) == 0
    (output_directory / user_file).parent.mkdir(exist_ok=True)
    (output_directory / user_file).write_text("user content")
    original_files = read_all_files(output_directory)
    assert run_subtyping(data_directory, output_directory=output_directory) == 2
    assert user_file in capsys.readouterr().err
    assert read_all_files(output_directory) == original_files


def test_user_labels_and_other_job_outputs_are_preserved(data_directory, tmp_path):
    (tmp_path / "user_file").mkdir()
    (tmp_path / "user_file/labels.csv").write_text("user content")
    assert run_subtyping(data_directory, output_directory=tmp_path / "user_file") == 2
    assert run_subtyping(data_directory, output_directory=tmp_path / "user_file/labels.csv") == 2
    assert run_subtyping(data_directory, output_directory=tmp_path / "out") == 0
    original_files = read_all_files(tmp_path)
    assert run_command("predict", tmp_path / "out", data_directory, "--out", tmp_path / "out") == 2
    assert read_all_files(tmp_path) == original_files


def test_report_failure_preserves_labels(data_directory, tmp_path, monkeypatch, capsys):
    def raise_error(directory, *_):
        (directory / "report.html").write_text("half")
        raise ZeroDivisionError

    monkeypatch.setattr("omitype.report.write_report", raise_error)
    with pytest.warns(AnalysisFailedWarning):
        assert run_command("run", data_directory, "--out", tmp_path / "out") == 0
    assert "the report failed" in capsys.readouterr().out
    assert len(read_labels_csv(tmp_path / "out")) == 150
    assert not (tmp_path / "out/report.html").exists()


def test_sample_ids_are_written_verbatim(tmp_path):
    ids = pd.Index(["007", "NA", "1e5", 'a "b", c', "é", *TRUE_LABELS.index[5:]], name="sample")
    data_directory = write_omics({"a": OMICS["a"].set_axis(ids)}, tmp_path / "data")
    assert run_subtyping(data_directory, output_directory=tmp_path / "out") == 0
    assert read_labels_csv(tmp_path / "out").index.equals(ids)


def test_run_reads_zarr_and_npy_arrays(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=OMICS["a"].to_numpy(), chunks=(40, 25))
    np.save(tmp_path / "b.npy", OMICS["a"].to_numpy()[:, ::-1])
    assert run_subtyping(tmp_path / "a.zarr", tmp_path / "b.npy", output_directory=tmp_path / "out") == 0
    assert compute_ari(TRUE_LABELS.set_axis(map(str, range(150))), read_labels_csv(tmp_path / "out")["subtype"]) == 1


@pytest.mark.parametrize(
    ("arguments", "forbidden_module"),
    [
        (["--help"], "numpy"),
        *(
            (["run", "data", "--out", "o", "--no-report", "--method", m], "pynndescent")
            for m in ("nemo", "smrt", "consensus")
        ),
    ],
)
def test_small_jobs_import_no_slow_libraries(data_directory, arguments, forbidden_module):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "omitype", *arguments],
        cwd=data_directory.parent,
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "argparse" in imported_modules
    assert not imported_modules & {forbidden_module, *SLOW_MODULES}


@pytest.mark.parametrize(("samples", "features", "method"), [(4_000, 2_000, "nemo"), (100, 100_000, "consensus")])
def test_suggested_memory_limit_is_sufficient_and_respected(tmp_path, capsys, samples, features, method):
    assert run_command("simulate", "--samples", samples, "--features", features, "--out", tmp_path / "sim.zarr") == 0
    arguments = ["run", tmp_path / "sim.zarr", "--out", tmp_path / "out", "--no-report", "--method", method, "--memory"]
    assert run_command(*arguments, "320MB") == 2
    gigabytes = re.search(r"Give --memory ([\d.]+)GB", capsys.readouterr().err)[1]
    with psutil.Popen([sys.executable, "-m", "omitype", *arguments, f"{gigabytes}GB"]) as process:
        peak_rss = 0
        while process.poll() is None:
            peak_rss = max(peak_rss, process.memory_info().rss)
            time.sleep(0.01)
    assert process.returncode == 0
    assert 1e8 < peak_rss <= float(gigabytes) * 1e9


def test_ingest_removes_stale_files_and_respects_active_lock(data_directory, tmp_path, capsys):
    output_directory = tmp_path / "out/cohort.zarr"
    for stale_path in ("partial/new", "partial/old", "scratch/tiles"):
        (output_directory.parent / f".cohort.zarr.{stale_path}/half").mkdir(parents=True)
    with lock_directory(output_directory.parent / ".cohort.zarr.partial", output_directory) as lock_path:
        assert run_command("ingest", data_directory, "--out", output_directory) == 2
        assert "Another omitype" in capsys.readouterr().err
        assert (lock_path / "new/half").exists()
    assert run_command("ingest", data_directory, "--out", output_directory) == 0
    assert list(output_directory.parent.iterdir()) == [output_directory]


def test_tilde_expands_to_home_directory(data_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(data_directory)
    assert run_command("ingest", "~/data", "--out=~/cohort.zarr") == 0
    assert run_subtyping("~/cohort.zarr", output_directory="~/out") == 0
    assert run_command("predict", "~/out", data_directory, "--out=~/new") == 0
    assert run_command("evaluate", "~/out", "--out=~/again", "--no-report") == 0
    assert not (data_directory / "~").exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_prints_help(name, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([name, "--help"])
    assert exit_info.value.code == 0
    assert f"usage: omitype {name}" in capsys.readouterr().out


def test_serve_names_the_missing_extra(monkeypatch, capsys):
    monkeypatch.setattr("omitype.cli.commands.serve.find_spec", lambda name: None)
    assert main(["serve"]) == 2
    assert "omitype[web]" in capsys.readouterr().err


def test_lost_connection_prints_the_resume_command(data_directory, tmp_path, monkeypatch, capsys):
    def raise_error(*_, **__):
        raise ConnectionError("The scheduler is lost.")

    monkeypatch.setattr("omitype.pipeline.run", raise_error)
    assert run_subtyping(data_directory, output_directory=tmp_path / "my results") == 1
    message = capsys.readouterr().err
    assert "The scheduler is lost." in message
    assert f"omitype run {data_directory} --out '{tmp_path}/my results'" in message
