"""Jobs on a scheduler with real `dask worker` processes."""

import gc
import json
import os
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, Security
from distributed.comm import tcp
from planted_cohorts import compute_ari, make_planted_cohort, read_labels_csv, write_omics
from runtime.dask_processes import run_worker, start_scheduler
from scipy import sparse

import omitype
from omitype import SMRT, InputError, pipeline
from omitype.cli import main
from omitype.io import write_store
from omitype.runtime import blockwise, cluster, memory_budget, progress
from omitype.runtime.client import ClusterError
from omitype.runtime.progress import Phase


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "cohort.zarr"
    write_store(pipeline.simulate(24_000, 200, 2, effect=1.0), path)
    return path


@pytest.fixture(scope="module")
def scheduler():
    with start_scheduler() as local_cluster:
        yield local_cluster


@pytest.fixture(scope="module")
def worker_pool(scheduler):
    """The worker processes by name, and the stack that stops them."""
    with ExitStack() as stack:
        yield {}, stack


@pytest.fixture
def workers(scheduler, worker_pool):
    """The worker processes by name, of which two are running."""
    processes, stack = worker_pool
    while sum(process.poll() is None for process in processes.values()) < 2:
        name = f"worker{len(processes)}"
        processes[name] = stack.enter_context(run_worker(scheduler.scheduler_address, "--name", name))
    scheduler.wait_for_workers(2, timeout=120)
    return processes


@pytest.fixture
def received_sizes(monkeypatch):
    """The size of each message that the client or the scheduler receives."""
    sizes, decode_frames = [], tcp.from_frames

    async def record_size(frames, *args, **kwargs):
        sizes.append(sum(memoryview(frame).nbytes for frame in frames))
        return await decode_frames(frames, *args, **kwargs)

    monkeypatch.setattr(tcp, "from_frames", record_size)
    return sizes


@pytest.mark.parametrize("method", ["consensus", "nemo", "smrt"])
def test_workers_give_the_labels_of_threads(store, scheduler, workers, tmp_path, method):
    initial_task_count, labels = scheduler.scheduler.n_tasks, []
    for name, options in (("threads", []), ("cluster", ["--scheduler", scheduler.scheduler_address])):
        assert (
            main(["run", str(store), "--out", str(tmp_path / name), "--no-report", "--method", method, *options]) == 0
        )
        labels.append(read_labels_csv(tmp_path / name)["subtype"])
    assert scheduler.scheduler.n_tasks > initial_task_count
    assert compute_ari(*labels) >= 0.999


def test_workers_give_the_components_of_threads(scheduler, workers):
    cohort = pipeline.simulate(1_500, 1_300)
    expected = SMRT().prepare(cohort)["omic1"].compute_components(2).scores
    with Client(scheduler):
        scores = SMRT().prepare(cohort)["omic1"].compute_components(2).scores
    np.testing.assert_allclose(scores, expected, atol=0.01)


def test_a_lost_worker_does_not_change_the_labels(store, scheduler, workers):
    killed_workers, cohort = [], omitype.read(store)

    def kill_worker(label, fraction):
        if progress.get_phase() is Phase.LABELING and not killed_workers:
            killed_workers.append(next(process for process in workers.values() if process.poll() is None))
            killed_workers[0].kill()
            killed_workers[0].wait()

    with Client(scheduler), memory_budget.limit_memory("1GB"), progress.listen(kill_worker):
        labels = SMRT().fit(cohort).labels_
    assert killed_workers
    assert compute_ari(SMRT().fit(cohort).labels_, labels) >= 0.999


def test_scattered_blocks_are_kept_until_their_tasks_arrive(scheduler, workers, monkeypatch):
    monkeypatch.setattr(blockwise, "MAX_SCATTER_RETRIES", 0)

    def build_tasks_slowly(pieces):
        array = da.concatenate([da.from_delayed(piece, (4,), int) for piece in pieces])
        tasks = list((2 * array).to_delayed())
        del pieces[:], array
        gc.collect()
        time.sleep(0.3)
        return tasks

    with Client(scheduler):
        blocks = blockwise.scatter_and_compute(np.split(np.arange(12), 3), build_tasks_slowly, "Doubling")
    assert np.concatenate(blocks).tolist() == list(range(0, 24, 2))


def test_streaming_sends_few_bytes_per_sample(scheduler, workers, received_sizes):
    totals, rng = [], da.random.default_rng(0)
    model = SMRT().fit(make_planted_cohort(widths=[20])[0]["a"].to_numpy())
    with Client(scheduler):
        for sample_count in (50_000, 150_000):
            received_sizes.clear()
            model.predict(rng.standard_normal((sample_count, 20), dtype=np.float32, chunks=(25_000, 20)))
            totals.append(sum(received_sizes))
    # This process is both client and scheduler, and so receives each result twice.
    assert 0 < (totals[1] - totals[0]) / 2 < 20 * 100_000


def test_outputs_of_one_stream_share_their_tasks(scheduler, workers, tmp_path):
    def record_call(block):
        (tmp_path / uuid4().hex).touch()
        return block

    shared = da.ones(4, chunks=2).map_blocks(record_call, meta=np.empty(0))
    outputs = [shared + 1, blockwise.tree_reduce(np.add, shared.to_delayed(optimize_graph=False))]
    with Client(scheduler), dask.config.set({"optimization.fuse.active": False}):
        blockwise.compute(outputs, "Computing")
    assert len(list(tmp_path.iterdir())) == shared.npartitions


def test_a_task_carries_only_its_slice(scheduler, workers, received_sizes, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_block_bytes", lambda: 20_000)
    matrix, weights = sparse.random_array((20_000, 50), density=0.1, format="csr", rng=0), np.arange(20_000.0)
    with Client(scheduler):
        blocks = omitype.Cohort({"x": matrix})["x"].matrix.by_rows(keep_sparse=True)
        total = blockwise.map_and_reduce(lambda block, part: part @ block, np.add, blocks, "Sum", aligned=[weights])
    np.testing.assert_allclose(total, weights @ matrix)
    assert blocks.npartitions > 40
    assert sum(received_sizes) < 3 * (matrix.data.nbytes + matrix.indices.nbytes + weights.nbytes)


def test_ingest_and_predict_by_scheduler_file(scheduler, workers, tmp_path):
    omics, truth = make_planted_cohort()
    omitype.NEMO().fit(omics).save(model := str(tmp_path / "model.zarr"))
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": scheduler.scheduler_address}))
    options = ["--scheduler", str(tmp_path / "scheduler.json")]
    store, data = str(tmp_path / "cohort.zarr"), str(write_omics(omics, tmp_path / "data"))
    assert main(["ingest", data, "--out", store, *options]) == 0
    assert main(["predict", model, store, "--out", str(tmp_path / "out"), *options]) == 0
    assert compute_ari(truth, read_labels_csv(tmp_path / "out")["subtype"]) == 1


def test_unsuitable_workers_are_rejected_at_the_start(scheduler, workers, tmp_path, monkeypatch):
    with Client(scheduler), (tmp_path / "private").open("w") as private_file:
        os.dup2(private_file.fileno(), 900)  # a path that only this process has
        with pytest.raises(InputError, match="cannot access it"):
            cluster.check_workers([Path("/dev/fd/900")])
        os.close(900)
        monkeypatch.setattr(cluster, "__version__", "99")
        with pytest.raises(InputError, match="Install 99"):
            SMRT().fit(make_planted_cohort()[0])


def test_an_adaptive_cluster_starts_from_zero_workers_and_sets_the_block_size():
    with start_scheduler(processes=False, threads_per_worker=2, memory_limit="500MB") as adaptive_cluster:
        adaptive_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        with cluster.resources(memory="8GB", scheduler=adaptive_cluster.scheduler_address):
            assert memory_budget.get_block_bytes() == pytest.approx(220e6 / 3 / 8, rel=0.01)
            assert blockwise.run_tasks([int], "Computing") == [0]


def test_the_loss_of_all_workers_ends_at_the_timeout(caplog):
    with (
        start_scheduler() as local_cluster,
        run_worker(local_cluster.scheduler_address) as worker,
        cluster.resources(scheduler=local_cluster.scheduler_address),
        dask.config.set({"omitype.cluster-timeout": "1s"}),
    ):
        worker.kill()
        worker.wait()
        with pytest.raises(ClusterError, match="no worker for 1 s"):
            blockwise.run_tasks([int, int], "Computing")
    gc.collect()
    assert not [record for record in caplog.records if record.name == "asyncio"]


def test_the_loss_of_the_scheduler_is_an_error_and_not_a_switch_to_threads(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT", 1)
    with start_scheduler(processes=False) as local_cluster:
        local_cluster.scale(1)

        def close_scheduler(label, fraction):
            if fraction == 0:
                local_cluster.close()

        with cluster.resources(scheduler=local_cluster.scheduler_address), progress.listen(close_scheduler):
            for _ in range(2):
                with pytest.raises(ClusterError, match="scheduler was lost"):
                    blockwise.run_tasks([lambda: time.sleep(1)], "Sleeping")


def test_an_unreachable_scheduler(store, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT", 1)
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed_socket.getsockname()[1]}"
        assert main(["run", str(store), "--out", str(tmp_path / "out"), "--scheduler", address]) == 2
    assert "cannot be reached" in capsys.readouterr().err


def test_a_cluster_with_tls(tmp_path):
    security, (omics, truth) = Security.temporary(), make_planted_cohort()
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    (tmp_path / "cert.pem").write_text(security.tls_client_cert)
    files = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    settings = {f"distributed.comm.tls.{name}": str(tmp_path / file) for name, file in files.items()}
    options = {"host": "127.0.0.1", "protocol": "tls", "dashboard_address": "127.0.0.1:0", "security": security}
    with LocalCluster(n_workers=1, **options) as tls_cluster:
        command = ["run", str(write_omics(omics, tmp_path / "data")), "--out", str(tmp_path / "out"), "--no-report"]
        assert main([*command, "--scheduler", tls_cluster.scheduler_address]) == 2
        assert dask.config.get("scheduler", None) is None
        with dask.config.set(settings):
            assert main([*command, "--scheduler", tls_cluster.scheduler_address]) == 0
    assert compute_ari(truth, read_labels_csv(tmp_path / "out")["subtype"]) == 1
