"""Simulate a cohort of any size, whose values are generated as they are read."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd

from omitype.clinical import Clinical
from omitype.data import Cohort, LazyMatrix, Omic
from omitype.data.sample_ids import make_positional_ids
from omitype.exceptions import InputError
from omitype.runtime import memory_budget

MARKER_COUNT = 100
# Each run of this many values has a seed of its own, so that the block size has no effect on the values.
VALUES_PER_SEED = 250_000
MAX_SAMPLES = 100_000_000
MAX_NAMED_SAMPLES = 1_000_000
MAX_FEATURES = 10_000_000
MAX_OMICS = 100
BYTES_PER_NAME = 150


def simulate(
    samples: int = 1_000,
    features: int = 5_000,
    omics: int = 1,
    *,
    clusters: int = 3,
    missing: float = 0.2,
    effect: float = 2.0,
    seed: int = 0,
) -> Cohort:
    """Simulate standard normal values, in which each class is raised on 100 features of its own.

    Parameters
    ----------
    samples : int, default=1000
        The number of samples. Above a million, their ids are 0, 1, ….
    features : int, default=5000
        The number of features in each omic.
    omics : int, default=1
        The number of omics.
    clusters : int, default=3
        The number of classes, which have equal sizes.
    missing : float, default=0.2
        The fraction of samples that each omic but the first lacks.
    effect : float, default=2.0
        The shift of a class on its features, in standard deviations.
    seed : int, default=0
        The random seed.

    Returns
    -------
    Cohort
        A lazy cohort. The true classes are its clinical column ``label``.

    References
    ----------
    .. [1] Nguyen et al., "SMRT: Randomized data transformation for cancer subtyping and big data analysis", Frontiers
       in Oncology, 2021.

    Examples
    --------
    >>> import omitype
    >>> omitype.simulate(200, 500, 2)
    <Cohort of 200 samples: omic1 200 × 500, omic2 160 × 500>
    """
    ranges = {
        "samples": (samples, 1, MAX_SAMPLES),
        "features": (features, 1, MAX_FEATURES),
        "omics": (omics, 1, MAX_OMICS),
        "clusters": (clusters, 1, min(samples, features)),
        "missing": (missing, 0, 0.99),
        "effect": (effect, 0, 1_000),
        "seed": (seed, 0, 2**32 - 1),
    }
    for name, (value, minimum, maximum) in ranges.items():
        if not minimum <= value <= maximum:
            raise InputError(f"`{name}` must be from {minimum} to {maximum:,}, got {value}.", parameter=name)
    has_names = samples <= MAX_NAMED_SAMPLES
    sample_bytes = BYTES_PER_NAME * omics if has_names else 4 + 20 * (omics - 1)
    memory_budget.require_memory(sample_bytes * samples + BYTES_PER_NAME * features, f"Simulating {samples:,} samples")

    rng = np.random.default_rng(seed)
    labels = np.tile(np.arange(1, clusters + 1, dtype=np.min_scalar_type(-clusters - 1)), -(-samples // clusters))[
        :samples
    ]
    rng.shuffle(labels)
    ids = _make_names("sample", samples) if has_names else make_positional_ids(samples).rename("sample")
    feature_names, marker_count = _make_names("feature", features), min(MARKER_COUNT, features // clusters)
    rows_per_seed = max(1, VALUES_PER_SEED // features)
    block_rows = rows_per_seed * max(1, memory_budget.get_block_bytes() // (4 * rows_per_seed * features))
    simulated = {}
    for number in range(1, omics + 1):
        rows = slice(None) if number == 1 else np.sort(rng.permutation(samples)[int(missing * samples) :])
        classes = da.from_array(labels[rows, None], (block_rows, 1), name=False)
        generate = partial(_generate_block, (seed, number), features, marker_count, effect, block_rows, rows_per_seed)
        values = classes.map_blocks(generate, chunks=(classes.chunks[0], features), meta=np.empty((0, 0), np.float32))
        simulated[f"omic{number}"] = Omic(LazyMatrix(values), ids[rows], feature_names, f"simulated omic {number}")
    return Cohort(simulated, Clinical(pd.DataFrame({"label": labels}, ids), origin="the simulated truth"))


def _generate_block(
    seed: tuple[int, ...],
    feature_count: int,
    marker_count: int,
    effect: float,
    block_rows: int,
    rows_per_seed: int,
    labels: np.ndarray,
    block_id: tuple[int, int] = (0, 0),
) -> np.ndarray:
    values = np.empty((len(labels), feature_count), np.float32)
    for start in range(0, len(values), rows_per_seed):
        rng = np.random.default_rng([*seed, (block_id[0] * block_rows + start) // rows_per_seed])
        rng.standard_normal(dtype=np.float32, out=values[start : start + rows_per_seed])
    for label in np.unique(labels).tolist():
        values[labels[:, 0] == label, (label - 1) * marker_count : label * marker_count] += effect
    return values


def _make_names(prefix: str, count: int) -> pd.Index:
    width = len(str(count))
    return pd.Index([f"{prefix}{number:0{width}}" for number in range(1, count + 1)], name=prefix)
