"""Costs on a running Dask cluster of two one-thread workers: `python bench/cluster.py {overhead,client} [STORE ...]`.

overhead  the time of a run against that on local threads, by default for 100,000 x 5,000
client    the client's CPU time, memory and traffic, by default for 100,000 to 10,000,000 x 100 (4 GB of disk)
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from measure import CACHE, OMITYPE, measure_command, measure_rounds

DASK = [sys.executable, "-m", "dask"]
LOOPBACK_OPTIONS = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
WORKER_COUNT = 2
DEFAULT_SHAPES = {"overhead": [(100_000, 5_000)], "client": [(100_000, 100), (1_000_000, 100), (10_000_000, 100)]}


@contextmanager
def run_cluster(scheduler_file: Path) -> Iterator[None]:
    """Run a scheduler and its workers as separate processes."""
    commands = [["scheduler", "--port=0"], *[["worker", "--nthreads=1", "--no-nanny"]] * WORKER_COUNT]
    with ExitStack() as stack:
        for command in commands:
            arguments = [*DASK, *command, *LOOPBACK_OPTIONS, f"--scheduler-file={scheduler_file}"]
            stack.callback(stack.enter_context(subprocess.Popen(arguments, stderr=subprocess.DEVNULL)).kill)
        while not scheduler_file.exists():
            time.sleep(0.1)
        yield


def simulate_store(path: Path, sample_count: int, feature_count: int) -> Path:
    measure_command(*OMITYPE, "simulate", "--samples", sample_count, "--features", feature_count, "--out", path)
    return path


def run_as_client(arguments: list[str]) -> None:
    """Run an omitype command in this process, and print its CPU time and the bytes of its Dask messages."""
    from distributed.comm import tcp

    from omitype.cli import main

    byte_count, decode_frames, encode_frames = 0, tcp.from_frames, tcp.to_frames

    def count_bytes(frames: list[bytes]) -> list[bytes]:
        nonlocal byte_count
        byte_count += sum(memoryview(frame).nbytes for frame in frames)
        return frames

    async def encode_and_count(*args: object, **kwargs: object) -> list[bytes]:
        return count_bytes(await encode_frames(*args, **kwargs))

    tcp.to_frames = encode_and_count
    tcp.from_frames = lambda frames, *args, **kwargs: decode_frames(count_bytes(frames), *args, **kwargs)
    exit_status = main(arguments)
    print(json.dumps({"CPU seconds": round(time.process_time(), 1), "traffic MB": round(byte_count / 1e6, 1)}))
    sys.exit(exit_status)


def main() -> None:
    if sys.argv[1:2] == ["--as-client"]:
        return run_as_client(sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=DEFAULT_SHAPES)
    parser.add_argument("stores", nargs="*", type=Path, metavar="STORE", help="inputs in place of simulated ones")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name, run_cluster(scheduler_file := Path(name, "scheduler.json")):
        options, on_cluster = ["--out", Path(name, "out"), "--no-report", "--quiet"], ["--scheduler", scheduler_file]
        # The workers of a running cluster have imported their libraries.
        measure_command(
            *OMITYPE, "run", simulate_store(Path(name, "warm-up.zarr"), 100_000, 100), *options, *on_cluster
        )
        shapes = DEFAULT_SHAPES[arguments.benchmark]
        for store in arguments.stores or (simulate_store(Path(name, "cohort.zarr"), *shape) for shape in shapes):
            run = ["run", store, *options]
            if arguments.benchmark == "overhead":
                threads, workers = measure_rounds(arguments.rounds, [[*OMITYPE, *run], [*OMITYPE, *run, *on_cluster]])
                ratio = workers.seconds / threads.seconds
                print(f"threads {threads.seconds:.1f} s, workers {workers.seconds:.1f} s, ratio {ratio:.2f}")
            else:
                client = measure_command(sys.executable, __file__, "--as-client", *run, *on_cluster)
                sample_count = json.loads(Path(name, "out/summary.json").read_bytes())["n_samples"]
                print(f"{sample_count:,} samples: {client.megabytes:.0f} MB", client.output.splitlines()[-1])


if __name__ == "__main__":
    main()
