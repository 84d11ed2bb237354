"""A small simulated cohort as files, on the scales that real omics have."""

from pathlib import Path

import numpy as np
import pandas as pd

from omitype.exceptions import InputError
from omitype.storage.paths import parse_path

SUBTYPE_SIZES = (110, 80, 60, 50)
MEDIAN_SURVIVAL_YEARS = (7.0, 4.0, 1.5, 10.0)


def write_example(output_directory: str | Path) -> list[Path]:
    """Write a simulated cohort with four subtypes as CSV files.

    Parameters
    ----------
    output_directory : str or path-like
        Where to write. A different file with one of the names is never replaced.

    Returns
    -------
    list of pathlib.Path
        The paths of ``mrna.csv``, ``methylation.csv``, ``mirna.csv`` and ``clinical.csv``.
    """
    directory = parse_path(output_directory)
    if not isinstance(directory, Path) or (directory.exists() and not directory.is_dir()):
        raise InputError(f"{directory} is not a local directory. Give another `out`.", parameter="out")
    contents = {
        directory / f"{name}.csv": table.to_csv(lineterminator="\n").encode()
        for name, table in _simulate_tables().items()
    }
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists and is not the demo's. Give another `out`.", path=path, parameter="out")
    directory.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        path.write_bytes(content)
    return list(contents)


def _simulate_tables() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    subtype = rng.permutation(np.repeat(np.arange(len(SUBTYPE_SIZES)), SUBTYPE_SIZES))
    sample_count = len(subtype)
    ids = pd.Index([f"P{number:03}" for number in range(1, sample_count + 1)], name="sample")

    def draw_latent_values(feature_count: int) -> np.ndarray:
        shifts = rng.normal(0, 1.3, (len(SUBTYPE_SIZES), feature_count)) * (
            rng.random((len(SUBTYPE_SIZES), feature_count)) < 0.1
        )
        return shifts[subtype] + rng.normal(size=(sample_count, feature_count))

    def make_omic(values: np.ndarray, prefix: str, measured_fraction: float) -> pd.DataFrame:
        table = pd.DataFrame(values, ids, [f"{prefix}{number + 1}" for number in range(values.shape[1])])
        return table[rng.random(sample_count) < measured_fraction].round(3)

    log_depth = rng.normal(0, 0.3, (sample_count, 1))
    death_time = rng.exponential(np.array(MEDIAN_SURVIVAL_YEARS)[subtype] * 365.25 / np.log(2))
    censoring_time = rng.uniform(300, 3_650, sample_count)
    clinical = {
        "time_days": np.ceil(np.minimum(death_time, censoring_time)).astype(int),
        "event": (death_time <= censoring_time).astype(int),
        "age": rng.normal(58 + 9 * (subtype == 2), 10).round().astype(int),
        "sex": rng.choice(["female", "male"], sample_count),
        "stage": np.array(["I", "II", "III", "IV"])[rng.binomial(3, np.where(subtype == 2, 0.7, 0.35))],
        "label": np.array(list("ABCD"))[subtype],
    }
    return {
        "mrna": make_omic(
            rng.poisson(np.exp(0.5 * draw_latent_values(600) + rng.normal(5, 1.3, 600) + log_depth)), "GENE", 1
        ),
        "methylation": make_omic(1 / (1 + np.exp(-0.6 * draw_latent_values(400) - rng.normal(0, 1.2, 400))), "cg", 0.8),
        "mirna": make_omic(np.exp(0.6 * draw_latent_values(150) + rng.normal(4, 1.5, 150)), "mir-", 0.65),
        "clinical": pd.DataFrame(clinical, ids),
    }
