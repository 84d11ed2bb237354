"""The permutation log-rank test: its speed against a loop over lifelines' test, and its type I error rate.

python bench/permutations.py
"""

import time

import numpy as np
import pandas as pd
from lifelines.statistics import multivariate_logrank_test

from omitype.assess import logrank_test

N_TRIALS = 1_000
N_BASELINE_PERMUTATIONS = 200


def simulate_survival(hazards: np.ndarray, rng: np.random.Generator) -> tuple[pd.Series, pd.Series]:
    event_times, censoring_times = rng.exponential(1_000 / hazards), rng.exponential(1_000, len(hazards))
    return pd.Series(np.ceil(np.minimum(event_times, censoring_times))), pd.Series(event_times <= censoring_times)


def measure_speed(rng: np.random.Generator) -> None:
    labels = pd.Series(np.arange(500) % 4)
    times, events = simulate_survival(np.where(labels == 0, 4, 1), rng)  # so strong that the test reaches its limit
    start = time.perf_counter()
    rate = logrank_test(labels, times, events)["n_permutations"] / (time.perf_counter() - start)
    start = time.perf_counter()
    for _ in range(N_BASELINE_PERMUTATIONS):
        multivariate_logrank_test(times, rng.permutation(labels), events)
    baseline_rate = N_BASELINE_PERMUTATIONS / (time.perf_counter() - start)
    print(f"Permutations a second, 500 patients: omitype {rate:,.0f}, lifelines {baseline_rate:,.0f}")


def measure_error_rate(sizes: list[int], rng: np.random.Generator) -> None:
    labels = np.repeat(np.arange(len(sizes)), sizes)
    tests = pd.DataFrame(
        logrank_test(pd.Series(rng.permutation(labels)), *simulate_survival(np.ones(len(labels)), rng), seed=trial)
        for trial in range(N_TRIALS)
    )
    permutation, asymptotic = (tests[["p_value", "asymptotic_p_value"]] < 0.05).mean()
    print(f"p < 0.05 in {N_TRIALS:,} trials, sizes {sizes}: permutation {permutation:.1%}, asymptotic {asymptotic:.1%}")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    measure_speed(generator)
    for group_sizes in ([305, 305, 5, 5], [60, 30, 3, 2, 1]):
        measure_error_rate(group_sizes, generator)
