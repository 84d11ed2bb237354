"""The cost of the report: whole commands with and without it, and its t-SNE against scikit-learn's.

python bench/report.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import OMITYPE, SHARED, measure_command
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, trustworthiness
from speed import TALL

from omitype.assess.tsne import MAX_LANDMARKS, run_tsne


def measure_report(name: str, arguments: list[object], directory: Path) -> None:
    for variant, flags in (("without", ["--no-report"]), ("with", [])):
        run = measure_command(*OMITYPE, "run", *arguments, *flags, "--out", directory / f"{name}-{variant}")
        print(f"{name}, {variant} the report: {run.seconds:.1f} s, {run.megabytes:,.0f} MB", flush=True)


def write_survival(labels: np.ndarray, path: Path) -> Path:
    rng = np.random.default_rng(1)
    columns = {"time": rng.exponential(1_000 / (1 + 0.1 * labels)), "event": rng.binomial(1, 0.6, len(labels))}
    pd.DataFrame({"sample": np.arange(len(labels))} | columns).to_parquet(path, index=False)
    return path


def compare_tsne() -> None:
    points = PCA(20, random_state=0).fit_transform(load_digits().data[:MAX_LANDMARKS]).astype(np.float32)
    baseline = TSNE(max_iter=500, angle=0.8, random_state=0).fit_transform
    for name, embed in (("omitype", run_tsne), ("scikit-learn", baseline)):
        start = time.process_time()
        layout = embed(points / points.std())
        seconds = time.process_time() - start
        print(f"t-SNE by {name}: {seconds:.2f} CPU s, trustworthiness {trustworthiness(points, layout):.3f}")


if __name__ == "__main__":
    compare_tsne()
    with tempfile.TemporaryDirectory() as temporary_path:
        output_directory = Path(temporary_path)
        if (breast_cohort := SHARED / "data/cohorts/tcga_brca").exists():
            measure_report("tcga_brca", [breast_cohort], output_directory)
        clinical_path = write_survival(TALL.truth, output_directory / "clinical.parquet")
        tall_arguments = [*TALL.generate_files(), "--clinical", clinical_path, "--memory", "2GB"]
        measure_report("tall", tall_arguments, output_directory)
