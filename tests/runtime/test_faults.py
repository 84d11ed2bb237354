"""Runs that are killed, interrupted or out of disk space, in real processes."""

import os
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import psutil
import pytest
from planted_cohorts import make_planted_cohort, read_labels_csv, write_omics

from omitype import NEMO, InputError, pipeline
from omitype.io import write_store
from omitype.methods import get_method
from omitype.pipeline import inputs
from omitype.pipeline.output import open_output_directory
from omitype.runtime import progress
from omitype.runtime.progress import Phase

KILL_SCRIPT = """
import os, signal, sys
from omitype import pipeline
from omitype.methods import get_method
from omitype.runtime import progress
data, out, method, phase = sys.argv[1:]
with progress.listen(lambda label, fraction: progress.get_phase() == phase and os.kill(os.getpid(), signal.SIGKILL)):
    pipeline.run(pipeline.Inputs([data]), out, get_method(method)(), report=False)
"""
# Runs the command, with a stage that lasts until it is interrupted.
BLOCKING_SCRIPT = """
import time
from omitype import cli, pipeline
def block(*arguments, **options):
    from omitype.runtime import blockwise
    print("blocking", flush=True)
    while True:
        blockwise.run_tasks([lambda: time.sleep(0.1)] * 20, "Blocking")
pipeline.run = block
cli.script()
"""


def run_job(data, out, model, interrupted_phase=None):
    """Return the number of stages that ran in each phase."""
    stage_counts = Counter()

    def count_stage(label, fraction):
        stage_counts[progress.get_phase()] += fraction is None
        if interrupted_phase and progress.get_phase() is interrupted_phase:
            raise KeyboardInterrupt

    with progress.listen(count_stage):
        pipeline.run(pipeline.Inputs([data]), out, model, report=False)
    return stage_counts


def count_subtypes(out):
    return read_labels_csv(out)["subtype"].nunique()


def wait_until(predicate, timeout=20):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def data(tmp_path):
    return write_omics(make_planted_cohort(200, distance=5, present=0.7)[0], tmp_path / "data")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A cohort that is larger than the fit sample."""
    path = tmp_path_factory.mktemp("store") / "cohort.zarr"
    write_store(pipeline.simulate(24_000, 100, 2, effect=1.0), path)
    return path


@pytest.mark.parametrize(
    ("method", "killed_phase", "resumed_phase"),
    [
        ("nemo", Phase.PROJECTION, Phase.PREPROCESSING),
        ("smrt", Phase.LABELING, Phase.CLUSTERING),
        ("consensus", Phase.WRITING, Phase.LABELING),
    ],
)
def test_a_killed_run_resumes_to_the_same_labels(store, tmp_path, method, killed_phase, resumed_phase):
    full_stage_counts = run_job(store, tmp_path / "expected", get_method(method)())
    killed_process = subprocess.run([sys.executable, "-c", KILL_SCRIPT, store, tmp_path / "out", method, killed_phase])
    assert killed_process.returncode == -signal.SIGKILL
    assert not (tmp_path / "out/labels.csv").exists()
    stage_counts = run_job(store, tmp_path / "out", get_method(method)())
    assert stage_counts[resumed_phase] < full_stage_counts[resumed_phase]
    actual, expected = read_labels_csv(tmp_path / "out"), read_labels_csv(tmp_path / "expected")
    assert actual["subtype"].equals(expected["subtype"])
    # The killed process may have had another number of BLAS threads, which changes the last digit.
    assert actual["confidence"].to_numpy() == pytest.approx(expected["confidence"].to_numpy(), abs=1e-3)
    assert not list((tmp_path / "out").glob(".*"))


def test_large_text_is_parsed_once(data, tmp_path, monkeypatch):
    run_job(data, tmp_path / "expected", NEMO())
    monkeypatch.setattr(inputs, "MIN_CHECKPOINTED_VALUE_COUNT", 100)
    with pytest.raises(KeyboardInterrupt):
        run_job(data, tmp_path / "out", NEMO(), Phase.PREPROCESSING)
    assert run_job(data, tmp_path / "out", NEMO())[Phase.READING] == 0
    assert read_labels_csv(tmp_path / "out").equals(read_labels_csv(tmp_path / "expected"))


@pytest.mark.parametrize("change", ["values", "settings"])
def test_a_checkpoint_is_never_reused_after_a_change(data, tmp_path, change):
    with pytest.raises(KeyboardInterrupt):
        run_job(data, tmp_path / "out", NEMO(), Phase.WRITING)
    if change == "values":
        status = (data / "a.csv").stat()
        (data / "a.csv").write_text((data / "a.csv").read_text().replace(",1.", ",9."))
        os.utime(data / "a.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    settings = {"top_features": 20} if change == "settings" else {}
    assert run_job(data, tmp_path / "out", NEMO(**settings)) == run_job(data, tmp_path / "expected", NEMO(**settings))
    assert read_labels_csv(tmp_path / "out").equals(read_labels_csv(tmp_path / "expected"))


@pytest.mark.parametrize("failing_rename", range(1, 9))
def test_results_survive_a_fault_while_they_are_replaced(data, tmp_path, monkeypatch, failing_rename):
    out, rename, targets = tmp_path / "out", Path.rename, []
    run_job(data, out, NEMO(2))

    def rename_or_fail(self, target):
        if "staged" not in str(target):
            targets.append(target)
        if len(targets) == failing_rename:
            raise KeyboardInterrupt
        return rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_or_fail)
        run_job(data, out, NEMO(3))
    if (out / "summary.json").exists():
        assert count_subtypes(out) == 2
    with open_output_directory(out, "run"):
        assert count_subtypes(out) == (2 if failing_rename == 1 else 3)
        assert (out / "model.zarr").exists()


def test_a_full_disk_leaves_the_earlier_results(data, tmp_path):
    run_job(data, out := tmp_path / "out", NEMO(2))
    command = [sys.executable, "-B", "-m", "omitype", "run", data, "--out", out, "--clusters", "3", "--no-report"]
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2_000, 2_000))
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert (process.returncode, "disk is full" in process.stderr, "Traceback" in process.stderr) == (1, True, False)
    assert count_subtypes(out) == 2
    run_job(data, out, NEMO(3))
    assert count_subtypes(out) == 3


def test_two_runs_cannot_share_an_output_directory(data, tmp_path):
    with open_output_directory(tmp_path / "out", "run") as first_output:
        with pytest.raises(InputError, match="Another omitype"):
            run_job(data, tmp_path / "out", NEMO())
        assert first_output.staged.exists()


@pytest.mark.parametrize("options", [[], ["--workers", "2"]])
def test_ctrl_c_leaves_no_process_and_workers_listen_on_loopback(store, tmp_path, options):
    command = [sys.executable, "-c", BLOCKING_SCRIPT, "run", store, "--out", tmp_path, *options]
    # A background job inherits an ignored SIGINT, which Python then leaves ignored.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with psutil.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=restore_sigint,
    ) as process:
        assert process.stdout.readline() == "blocking\n"
        processes = [process, *process.children(recursive=True)]
        sockets = [connection for member in processes for connection in member.net_connections()]
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.stderr.read()
        assert process.wait() == 130
    assert "Traceback" not in stderr
    hosts = {connection.laddr.ip for connection in sockets if connection.status == psutil.CONN_LISTEN}
    assert hosts == ({"127.0.0.1"} if options else set())
    wait_until(lambda: all(not member.is_running() or member.status() == psutil.STATUS_ZOMBIE for member in processes))


def test_an_output_directory_named_like_a_store_can_be_reused(data, tmp_path):
    for cluster_count in (2, 3):
        run_job(data, tmp_path / "out.zarr", NEMO(cluster_count))
    assert count_subtypes(tmp_path / "out.zarr") == 3
