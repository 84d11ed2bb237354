"""Time the ingest of a text matrix beside `pyarrow.csv.read_csv`, and write the table in docs/inputs.md.

omitype parses the file and writes a store; pyarrow only parses it. Each runs in a fresh process, imports included.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import measure_command
from tables import format_markdown, write_region

FEATURE_COUNTS = (300, 60_000)
SCRIPTS = {
    "omitype": "import sys, omitype.io as io; io.write_store(io.read(sys.argv[1]), sys.argv[2])",
    # Its default block of 1 MB would hold only two rows of the wide file.
    "pyarrow": "import sys, pyarrow.csv as csv; csv.read_csv(sys.argv[1], csv.ReadOptions(block_size=2**26))",
}


def write_matrix(path: Path, feature_count: int, megabytes: int) -> None:
    """Write log expression to four decimals, with one value in a thousand missing. The rows repeat after 8 MB."""
    rng = np.random.default_rng(0)
    values = rng.normal(6, 3, (max(1, 2**20 // feature_count), feature_count))
    values[rng.random(values.shape) < 0.001] = np.nan
    rows = [",".join(map("{:.4f}".format, row)).replace("nan", "NA") for row in values.tolist()]
    with path.open("w") as file:
        size, row_count = file.write(",".join(["sample", *(f"g{index}" for index in range(feature_count))]) + "\n"), 0
        while size < megabytes * 1e6:
            size += file.write(f"s{row_count},{rows[row_count % len(rows)]}\n")
            row_count += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1_000)
    parser.add_argument("--directory", type=Path, help="where to keep the generated files for the next run")
    arguments = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        store = Path(temporary_directory) / "cohort.zarr"
        for feature_count in FEATURE_COUNTS:
            path = (arguments.directory or store.parent) / f"{feature_count}-{arguments.megabytes}.csv"
            if not path.exists():
                write_matrix(path, feature_count, arguments.megabytes)
            runs = {
                name: measure_command(sys.executable, "-c", script, path, store) for name, script in SCRIPTS.items()
            }
            shutil.rmtree(store)
            results[f"{arguments.megabytes:,} MB, {feature_count:,} columns"] = {
                **{f"{name}, s": f"{run.seconds:.1f}" for name, run in runs.items()},
                "Time ratio": f"{runs['omitype'].seconds / runs['pyarrow'].seconds:.2f}",
                **{f"{name}, MB": f"{run.megabytes:,.0f}" for name, run in runs.items()},
            }
    write_region("inputs.md", "ingest", format_markdown(pd.DataFrame(results).T.rename_axis("File")))


if __name__ == "__main__":
    main()
