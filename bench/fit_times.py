"""Time `fit` alone on cohorts in memory, beside the recorded times of the R packages."""

import timeit
from functools import partial
from statistics import median

import pandas as pd
from tables import format_markdown, write_region

import omitype

# The estimator, the R package, the numbers of samples and omics, and the package's seconds on two cores.
CASES = ((omitype.NEMO, "NEMO 0.1.0", 5_000, 1, 61), (omitype.SMRT, "PINSPlus 2.0.7", 500, 3, 91))
N_ROUNDS = 3


def main() -> None:
    rows = {}
    for estimator, package, n_samples, n_omics, r_seconds in CASES:
        cohort = omitype.simulate(n_samples, omics=n_omics, missing=0)
        fit_cohort = partial(estimator().fit, {name: omic.to_frame() for name, omic in cohort.items()})
        seconds = median(timeit.repeat(fit_cohort, number=1, repeat=N_ROUNDS))
        rows[package] = f"{n_samples:,}", n_omics, r_seconds, f"{seconds:.1f}"
    table = pd.DataFrame(rows.values(), list(rows), ["Samples", "Omics", "R, seconds", "omitype, seconds"])
    write_region("performance.md", "fit-times", format_markdown(table))


if __name__ == "__main__":
    main()
