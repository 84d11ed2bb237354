"""Small cohorts with known subtypes."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score


def make_planted_cohort(n=150, widths=(60, 40), k=3, distance=10.0, present=1.0, seed=0):
    """Omics a, b, … of normal noise around k centers, and the truth. Each omic but the first has `present` of all."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"s{number:06}" for number in range(n)], name="sample")
    truth = pd.Series(rng.permutation(np.arange(n) % k), ids)
    omics = {}
    for name, width in zip("abcdef", widths, strict=False):
        centers = rng.normal(size=(k, width)) * distance / np.sqrt(2 * width)
        table = pd.DataFrame(centers[truth] + rng.normal(size=(n, width)), ids, [f"{name}{j}" for j in range(width)])
        omics[name] = table[rng.random(n) < (present if omics else 1)]
    return omics, truth


def compute_ari(truth, labels):
    return adjusted_rand_score(truth[labels.index], labels)


def write_omics(omics, directory):
    directory.mkdir(exist_ok=True)
    for name, table in omics.items():
        table.to_csv(directory / f"{name}.csv")
    return directory


def read_labels_csv(directory):
    return pd.read_csv(directory / "labels.csv", index_col="sample", dtype={"sample": str}, keep_default_na=False)
