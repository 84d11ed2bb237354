"""A scheduler and `dask worker` processes on loopback."""

import subprocess
import sys
from contextlib import contextmanager

from distributed import LocalCluster

LOOPBACK_OPTIONS = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def start_scheduler(**options):
    """Return a cluster without workers, whose scheduler runs in this process."""
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs=scheduler_options,
        **options,
    )


@contextmanager
def run_worker(scheduler_address, *options, **process_options):
    """Yield the process of a worker with one thread."""
    command = [sys.executable, "-m", "dask", "worker", scheduler_address, "--nthreads=1", "--no-nanny"]
    with subprocess.Popen(
        [*command, *LOOPBACK_OPTIONS, *options], stderr=subprocess.DEVNULL, **process_options
    ) as worker:
        try:
            yield worker
        finally:
            worker.kill()
