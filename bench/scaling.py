"""Time and peak memory against the numbers of samples and features: `python bench/scaling.py [CURVE ...]`.

Each cohort is simulated, run and deleted. The largest takes 7 GB of disk.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from measure import CACHE, METHODS, OMITYPE, measure_command
from sklearn.metrics import adjusted_rand_score

import omitype

# The sizes along each curve, the fixed sizes, and the memory budget.
CURVES = {
    "samples": ((1_000, 10_000, 100_000, 1_000_000), {"features": 1_000, "omics": 2}, "4GB"),
    "features": ((4_500, 45_000, 450_000), {"samples": 500}, "1GB"),
}


def measure_curve(curve: str, directory: Path) -> Iterator[dict[str, object]]:
    sizes, fixed_sizes, memory = CURVES[curve]
    store, out = directory / "cohort.zarr", directory / "out"
    for size in sizes:
        size_options = [f"--{name}={value}" for name, value in (fixed_sizes | {curve: size}).items()]
        measure_command(*OMITYPE, "simulate", *size_options, "--out", store)
        truth = omitype.read(store).clinical.table["label"]
        for method in METHODS:
            options = "--no-report", "--method", method, "--memory", memory
            seconds, megabytes, _ = measure_command(*OMITYPE, "run", store, "--out", out, *options)
            ari = adjusted_rand_score(truth, pd.read_csv(out / "labels.csv", index_col=0)["subtype"][truth.index])
            yield {curve: size, "method": method, "seconds": seconds, "MB": megabytes, "ARI": ari}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "curves", nargs="*", metavar="CURVE", choices=CURVES, help="samples or features (default: both)"
    )
    CACHE.mkdir(parents=True, exist_ok=True)
    for curve in parser.parse_args().curves or CURVES:
        with tempfile.TemporaryDirectory(dir=CACHE) as directory:
            print(pd.DataFrame(measure_curve(curve, Path(directory))).round(2).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
