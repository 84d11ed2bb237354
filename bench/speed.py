"""Time whole commands beside their peers, and write each benchmark's table into docs/performance.md."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cohorts import BinaryCohort, CountCohort, GaussianCohort, IncompleteCohort, SimulatedCohort, TextCohort
from measure import CACHE, METHODS, OMITYPE, SHARED, Measurement, measure_rounds
from peers import ENVIRONMENTS, PEERS
from tables import format_markdown, write_region

from omitype.numeric.metrics import compute_adjusted_rand_index

DENSE = GaussianCohort(n_samples=100_000, n_features=5_000)
SPARSE = CountCohort(n_samples=200_000, n_features=20_000, n_classes=12, size_ratio=0.75, n_markers=600)
TALL = GaussianCohort(n_samples=10_000_000, n_features=100, n_classes=6, size_ratio=0.5, n_markers=50)
WIDE = GaussianCohort(n_samples=500, n_features=450_000, n_classes=4, n_markers=1_800, effect_size=1.5)
CORRELATED = GaussianCohort(n_samples=100_000, n_features=5_000, n_classes=20, effect_size=0.8, n_factors=10)
SQUARE = GaussianCohort(n_samples=5_000, n_features=5_000)
MULTI_OMIC = GaussianCohort(n_samples=2_000, n_features=5_000, n_omics=3)
SMALL = GaussianCohort(n_samples=500, n_features=5_000, n_omics=3)
TEXT = TextCohort(n_samples=1_000, n_features=20_000)
INCOMPLETE = IncompleteCohort(n_samples=40_000, n_features=1_000)
BINARY = BinaryCohort(n_samples=50_000, n_features=600, n_classes=5, n_markers=12)
MANY_OMICS = GaussianCohort(n_samples=1_000, n_features=400, n_omics=20, n_markers=20, effect_size=0.7)
FIT_SCRIPT = "import sys, omitype; omitype.Consensus().fit(omitype.read(*sys.argv[1:]))"


class Case(NamedTuple):
    """One row of a benchmark."""

    name: str
    command: list[object]
    labels_path: Path | None = None


class Benchmark(NamedTuple):
    """Cases that are timed together. The first is the baseline of the ratios."""

    inputs: list[Path]
    truth: pd.Series
    cases: list[Case]


def create_environment(name: str | None) -> object:
    """Return the interpreter of a peer's virtual environment, and install it on first use."""
    if name is None:
        return sys.executable
    directory = CACHE / name
    if not (directory / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin/pip", "install", "--quiet", *ENVIRONMENTS[name]], check=True)
        (directory / "ready").touch()
    return directory / "bin/python"


def build_case(name: str, scratch: Path, *arguments: object, has_labels: bool = True) -> Case:
    output_directory = scratch / name.replace("`", "")
    command = [*OMITYPE, *arguments, "--out", output_directory]
    return Case(name, command, output_directory / "labels.csv" if has_labels else None)


def build_method_cases(inputs: list[Path], scratch: Path, methods: tuple[str, ...] = METHODS) -> list[Case]:
    return [build_case(f"`{name}`", scratch, "run", *inputs, "--no-report", "--method", name) for name in methods]


def build_peer_benchmark(
    cohort: SimulatedCohort,
    scratch: Path,
    peers: tuple[str, ...] = ("scikit-learn",),
    methods: tuple[str, ...] = METHODS,
) -> Benchmark:
    inputs, cases = cohort.generate_files(), []
    for name in peers:
        interpreter, labels_path = create_environment(PEERS[name][1]), scratch / f"{name}.npy"
        script = [interpreter, Path(__file__).with_name("peers.py")]
        cases.append(Case(name, [*script, name, cohort.n_classes, labels_path, *inputs], labels_path))
    return Benchmark(inputs, pd.Series(cohort.truth), cases + build_method_cases(inputs, scratch, methods))


def build_interface_benchmark(scratch: Path) -> Benchmark:
    inputs, store = DENSE.generate_files(), scratch / "store.zarr"
    cases = [
        build_case("`run`", scratch, "run", *inputs, "--no-report"),
        Case("`Consensus().fit` in Python", [sys.executable, "-c", FIT_SCRIPT, *inputs]),
        build_case("`run --workers 2`", scratch, "run", *inputs, "--no-report", "--workers", 2),
        build_case("`run` with the report", scratch, "run", *inputs),
        Case("`ingest`", [*OMITYPE, "ingest", *inputs, "--out", store]),
        build_case("`run` on that store", scratch, "run", store, "--no-report"),
        build_case("`predict`", scratch, "predict", scratch / "run", *inputs),
        build_case("`train`", scratch, "train", scratch / "run/labels.csv", *inputs, "--no-report"),
        build_case("`validate`", scratch, "validate", scratch / "run", *inputs, "--no-report"),
        build_case("`evaluate`", scratch, "evaluate", scratch / "run/labels.csv", *inputs, has_labels=False),
    ]
    return Benchmark(inputs, pd.Series(DENSE.truth), cases)


def build_real_benchmark(cohort_name: str, scratch: Path) -> Benchmark | None:
    if not (directory := SHARED / "data/cohorts" / cohort_name).exists():
        print(f"Skipped: {directory} does not exist. Set OMITYPE_SHARED to the directory that holds data/cohorts.")
        return None
    cases = [
        *build_method_cases([directory], scratch),
        build_case("`consensus` with the report", scratch, "run", directory),
        build_case("`evaluate`", scratch, "evaluate", scratch / "nemo/labels.csv", directory),
        build_case("`compare`", scratch, "compare", directory, "--no-report"),
    ]
    # The accuracy on real cohorts is reported on the methods' own pages.
    return Benchmark([directory], pd.Series(), [case._replace(labels_path=None) for case in cases])


# By name: the heading of the table, and the function that builds the benchmark in a scratch directory.
BENCHMARKS: dict[str, tuple[str, Callable[[Path], Benchmark | None]]] = {
    "sparse": ("200,000 × 20,000 counts", partial(build_peer_benchmark, SPARSE)),
    "tall": ("10,000,000 × 100", partial(build_peer_benchmark, TALL)),
    "dense": ("100,000 × 5,000", partial(build_peer_benchmark, DENSE)),
    "wide": ("500 × 450,000", partial(build_peer_benchmark, WIDE)),
    "correlated": ("100,000 × 5,000 with shared factors", partial(build_peer_benchmark, CORRELATED)),
    "square": ("5,000 × 5,000", partial(build_peer_benchmark, SQUARE)),
    "small": ("500 × 5,000, three omics", partial(build_peer_benchmark, SMALL)),
    "text": ("1,000 × 20,000 from CSV", partial(build_peer_benchmark, TEXT)),
    "incomplete": ("40,000 × 1,000 with 15% missing", partial(build_peer_benchmark, INCOMPLETE)),
    "binary": ("50,000 × 600 calls", partial(build_peer_benchmark, BINARY)),
    "many-omics": ("1,000 × 400, twenty omics", partial(build_peer_benchmark, MANY_OMICS)),
    "out-of-core": (
        "200,000 × 20,000 counts, against out-of-core peers",
        partial(build_peer_benchmark, SPARSE, peers=("scanpy on Dask", "CyteArc"), methods=METHODS[:1]),
    ),
    "multi-omic": (
        "2,000 × 5,000, three omics",
        partial(build_peer_benchmark, MULTI_OMIC, peers=("scikit-learn", "snfpy", "muon")),
    ),
    "interfaces": ("the default method on the dense cohort", build_interface_benchmark),
    "breast": ("1,095 TCGA patients", partial(build_real_benchmark, "tcga_brca")),
    "pancancer": ("10,934 TCGA patients", partial(build_real_benchmark, "tcga_pancancer")),
}


def warm_page_cache(inputs: list[Path]) -> None:
    """Read the inputs once, so that the first case is not the only one that waits for the disk."""
    for path in (file for root in inputs for file in (root, *root.rglob("*")) if file.is_file()):
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def score_labels(truth: pd.Series, labels_path: Path) -> dict[str, str]:
    if labels_path.suffix == ".npy":
        labels = pd.Series(np.load(labels_path))
    else:
        labels = pd.read_csv(labels_path, usecols=["sample", "subtype"], index_col="sample", engine="pyarrow").subtype
        labels = labels.rename(lambda name: int(name.removeprefix("P"))) if labels.index.dtype == object else labels
    adjusted_rand_index = compute_adjusted_rand_index(truth[labels.index].to_numpy(), labels.fillna(0).to_numpy(int))
    return {"Clusters": str(labels.nunique()), "ARI": f"{adjusted_rand_index:z.2f}"}


def tabulate_results(benchmark: Benchmark, measurements: list[Measurement]) -> pd.DataFrame:
    rows = {
        case.name: {
            "Seconds": f"{measurement.seconds:.1f}",
            "Time ratio": f"{measurement.seconds / measurements[0].seconds:.2f}",
            "Peak MB": f"{measurement.megabytes:,.0f}",
        }
        | (score_labels(benchmark.truth, case.labels_path) if case.labels_path else {})
        for case, measurement in zip(benchmark.cases, measurements, strict=True)
    }
    return pd.DataFrame(rows.values(), list(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, metavar="NAME", help="%(choices)s (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="the runs of each command (default: %(default)s)")
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or BENCHMARKS:
        heading, build_benchmark = BENCHMARKS[name]
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            if benchmark := build_benchmark(Path(scratch)):
                warm_page_cache(benchmark.inputs)
                measurements = measure_rounds(arguments.rounds, [case.command for case in benchmark.cases])
                table = format_markdown(tabulate_results(benchmark, measurements))
                caption = "One round." if arguments.rounds == 1 else f"The median of {arguments.rounds} rounds."
                write_region("performance.md", name, f"### `{name}`: {heading}\n\n{caption}\n\n{table}")


if __name__ == "__main__":
    main()
