"""A run from a bucket against a download of the same objects: `python bench/object_storage.py [STORE]`.

The server is on loopback, behind a proxy that adds 30 ms to each request. It is moto, or SeaweedFS if the variable
OMITYPE_SEAWEEDFS names its executable. The default cohort is 100,000 x 5,000, and takes 6 GB of disk.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from cluster import simulate_store
from measure import CACHE, OMITYPE, measure_rounds

from omitype.storage import paths

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from storage import s3_servers

BUCKET = "cohorts"
LATENCY = 0.03
DOWNLOAD_SCRIPT = """
import sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from obstore.store import from_url

def download(entry):
    with open(f"{directory}/{entry['path'].replace('/', '-')}", "wb") as file:
        file.writelines(store.get(entry["path"]).stream())

store = from_url(sys.argv[1], client_options={"allow_http": True})
with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(16) as pool:
    list(pool.map(download, store.list().collect()))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", nargs="?", type=Path, help="a Zarr input in place of the simulated one")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    with (
        tempfile.TemporaryDirectory(dir=CACHE) as directory,
        s3_servers.run_s3_server(Path(directory), BUCKET) as port,
        s3_servers.FaultProxy(port, LATENCY) as proxy,
    ):
        store = arguments.store or simulate_store(Path(directory, "cohort.zarr"), 100_000, 5_000)
        os.environ.update(s3_servers.get_s3_environment(port))
        address = paths.parse_path(f"s3://{BUCKET}/cohort.zarr")
        paths.upload_files(store, address, paths.list_files(store))
        os.environ.update(s3_servers.get_s3_environment(proxy.port))
        commands = {
            "download": [sys.executable, "-c", DOWNLOAD_SCRIPT, address],
            "run from disk": [*OMITYPE, "run", store, "--out", Path(directory, "out"), "--no-report"],
            "run from bucket to bucket": [*OMITYPE, "run", address, "--out", f"s3://{BUCKET}/out", "--no-report"],
        }
        measurements = measure_rounds(arguments.rounds, list(commands.values()))
    for name, (seconds, megabytes, _) in zip(commands, measurements, strict=True):
        print(f"{name}: {seconds:.1f} s, {seconds / measurements[0].seconds:.2f} x the download, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
