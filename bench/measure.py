"""Measure the wall time of a command, and the peak memory of its process tree."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

OMITYPE = [sys.executable, "-m", "omitype"]
METHODS = ("consensus", "nemo", "smrt")
SHARED = Path(os.environ.get("OMITYPE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
# Holds the generated cohorts and the peers' virtual environments between runs.
CACHE = Path(os.environ.get("OMITYPE_BENCH", Path(__file__).resolve().parent / ".cache"))
POLL_INTERVAL = 0.01
POLLS_PER_PROCESS_SCAN = 20


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure_command(*command: object) -> Measurement:
    """Run a command. Its memory is the peak of the summed RSS, which counts a shared page once for each process."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
        peak_bytes, process_tree, poll_count = 0, [process], 0
        while process.poll() is None:
            with suppress(psutil.Error):
                if poll_count % POLLS_PER_PROCESS_SCAN == 0:
                    process_tree = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
            poll_count += 1
            time.sleep(POLL_INTERVAL)
        seconds = time.perf_counter() - start
        output.seek(0)
        measurement = Measurement(seconds, peak_bytes / 1e6, output.read())
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{measurement.output[-2_000:]}")
    return measurement


def measure_rounds(n_rounds: int, commands: Sequence[Sequence[object]]) -> list[Measurement]:
    """Return each command's median time and maximum memory. Commands are interleaved, so that drift affects all."""
    # An installed package has bytecode, as the peers do. A checkout lacks it under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(Path(__file__).resolve().parents[1] / "src", quiet=1)
    rounds = [[measure_command(*command) for command in commands] for _ in range(n_rounds)]
    return [
        sorted(runs)[(n_rounds - 1) // 2]._replace(megabytes=max(run.megabytes for run in runs))
        for runs in zip(*rounds, strict=True)
    ]
