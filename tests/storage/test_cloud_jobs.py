"""Commands from bucket to bucket, on workers that cannot access the client's files."""

import os

import anndata
import dask
import numpy as np
import pytest
from planted_cohorts import make_planted_cohort, write_omics
from runtime.dask_processes import run_worker, start_scheduler
from scipy import sparse
from storage.s3_servers import SECRET_KEY, format_error_response

import omitype
from omitype.cli import main
from omitype.pipeline.output import OutputDirectory
from omitype.storage import paths

# Makes every path under the client's directory absent, as on another machine.
ISOLATION_SCRIPT = """
import os, sys

def reject_client_path(path):
    if isinstance(path, str | os.PathLike) and os.fspath(path).startswith({client_directory!r}):
        raise FileNotFoundError(path)

def stat(path, *args, original=os.stat, **kwargs):
    reject_client_path(path)
    return original(path, *args, **kwargs)

os.stat = stat
sys.addaudithook(lambda event, arguments: event == "open" and reject_client_path(arguments[0]))
"""


@pytest.fixture(scope="module")
def client_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("client")


@pytest.fixture(scope="module")
def cluster_options(proxy_server, client_directory, tmp_path_factory):
    script = tmp_path_factory.mktemp("worker") / "isolation.py"
    script.write_text(ISOLATION_SCRIPT.format(client_directory=os.fspath(client_directory)))
    with (
        start_scheduler() as cluster,
        run_worker(cluster.scheduler_address, "--preload", script),
        dask.config.set({"temporary-directory": os.fspath(client_directory)}),
    ):
        yield ["--scheduler", cluster.scheduler_address]


@pytest.fixture(scope="module")
def data(client_directory):
    omics, truth = make_planted_cohort(present=0.8)
    directory = write_omics({"a": omics["a"]}, client_directory / "data")
    omics["b"].to_parquet(directory / "b.parquet")
    truth.rename("group").to_csv(client_directory / "clinical.csv")
    assert run_command("run", directory, "--out", client_directory / "expected", "--no-report") == 0
    return directory


def run_command(*arguments):
    return main([*map(str, arguments), "--quiet"])


def read_subtypes(directory):
    return [line.split(b",")[:2] for line in (directory / "labels.csv").read_bytes().splitlines()]


def test_local_paths_are_rejected(data, client_directory, cluster_options, capsys):
    assert run_command("run", data, "--out", client_directory / "rejected", *cluster_options) == 2
    assert "cannot access it" in capsys.readouterr().err


def test_all_commands_give_the_local_labels(data, client_directory, prefix, cluster_options):
    paths.upload_files(data, prefix / "data", paths.list_files(data))
    paths.upload_files(client_directory, prefix, ["clinical.csv"])
    store, results, options = prefix / "cohort.zarr", prefix / "results", ["--no-report", *cluster_options]
    inputs = [prefix / "data/a.csv", f"b={prefix / 'data/b.parquet'}", "--clinical", prefix / "clinical.csv"]
    assert run_command("ingest", *inputs, "--out", store, *cluster_options) == 0
    assert run_command("run", store, "--out", results, *options) == 0
    assert run_command("predict", results, prefix / "data", "--out", prefix / "predicted", *cluster_options) == 0
    assert run_command("evaluate", results / "labels.csv", store, "--out", prefix / "evaluated", *options) == 0
    assert read_subtypes(results) == read_subtypes(prefix / "predicted") == read_subtypes(client_directory / "expected")
    summary = (results / "summary.json").read_bytes().decode()
    assert f"{prefix}/data/a.csv" in summary
    assert SECRET_KEY not in summary
    assert os.fspath(client_directory) not in summary
    assert not [name for name in prefix.list_objects() if ".omitype-work" in name]


def test_workers_convert_a_csc_matrix_in_remote_scratch_space(client_directory, prefix, cluster_options, monkeypatch):
    monkeypatch.setattr("omitype.runtime.memory_budget.get_block_bytes", lambda: 8_000)
    counts = np.random.default_rng(0).poisson(0.5, (300, 40)).astype(np.float32)
    anndata.AnnData(sparse.csc_array(counts)).write_zarr(client_directory / "counts.zarr")
    paths.upload_files(
        client_directory / "counts.zarr", prefix / "counts.zarr", paths.list_files(client_directory / "counts.zarr")
    )
    assert run_command("ingest", prefix / "counts.zarr", "--out", prefix / "cohort.zarr", *cluster_options) == 0
    stored = omitype.read(str(prefix / "cohort.zarr"))["counts"]
    assert stored.matrix.is_sparse
    np.testing.assert_array_equal(stored.to_frame(), counts)


def test_a_run_resumes_after_an_outage(data, client_directory, prefix, proxy, capsys):
    def start_outage(*arguments):
        proxy.intercept = lambda request_line: format_error_response(503, "SlowDown")

    command = ["run", data, "--out", prefix, "--no-report"]
    with pytest.MonkeyPatch.context() as patch, dask.config.set({"omitype.storage-timeout": "500ms"}):
        patch.setattr(OutputDirectory, "write_labels", start_outage)
        assert run_command(*command) == 1
    assert "omitype run" in capsys.readouterr().err
    proxy.intercept = (requests := []).append
    assert run_command(*command) == 0
    assert not [line for line in requests if line.startswith("PUT") and ".npz" in line]
    assert read_subtypes(prefix) == read_subtypes(client_directory / "expected")
