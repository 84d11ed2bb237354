"""Score the default settings on simulated cohorts that carry an artifact, and time the audit.

    python bench/artifacts.py [SCENARIO ...] [--seeds 5] [--samples 300]

A fit is correct if it has the true number of subtypes and an adjusted Rand index of at least 0.9. Each artifact is
independent of the subtypes. With all scenarios, the table in docs/preprocessing.md is rewritten.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from tables import format_markdown, write_region

from omitype import Cohort, Consensus

FEATURE_COUNT = 1_200
MARKER_FRACTION = 0.06

# A scenario maps a generator and each sample's log2 marker effects to an omic and its recorded clinical columns.
type Simulation = tuple[np.ndarray, dict[str, np.ndarray]]
type Scenario = Callable[[np.random.Generator, np.ndarray], Simulation]


def draw_expression(rng: np.random.Generator, effects: np.ndarray, noise: float = 1.0) -> np.ndarray:
    return rng.normal(7, 2, FEATURE_COUNT) + effects + rng.normal(0, noise, effects.shape)


def draw_counts(rng: np.random.Generator, log_rates: np.ndarray, totals: np.ndarray) -> np.ndarray:
    rates = 2**log_rates
    return rng.poisson(rates / rates.sum(axis=1, keepdims=True) * totals[:, None])


def draw_levels(rng: np.random.Generator, effects: np.ndarray, level_count: int) -> np.ndarray:
    return rng.integers(level_count, size=len(effects))


def simulate_two_depths(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    totals = np.where(draw_levels(rng, effects, 2), 3_000, 30_000)
    return draw_counts(rng, draw_expression(rng, effects, 0.5), totals), {}


def simulate_sparse_depths(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    log_rates = np.tile(1.5 * effects, 6) + rng.normal(0, 2, 6 * FEATURE_COUNT)
    return draw_counts(rng, log_rates, np.where(draw_levels(rng, effects, 2), 500, 2_500)), {}


def simulate_logged_depths(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    counts = simulate_two_depths(rng, effects)[0]
    return np.log2(1 + 1e6 * counts / counts.sum(axis=1, keepdims=True)), {}


def simulate_proportions(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    totals = rng.lognormal(np.log(30_000), 0.6, len(effects))
    counts = draw_counts(rng, draw_expression(rng, 1.5 * effects) + rng.normal(0, 2, FEATURE_COUNT), totals)
    return counts / counts.sum(axis=1, keepdims=True), {}


def simulate_missing_non_detects(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    values = 15 + draw_expression(rng, effects, 0.6) + rng.normal(0, 0.6, (len(effects), 1))
    return np.where(values + rng.normal(0, 0.7, values.shape) < 20.5, np.nan, values), {}


def simulate_merged_panels(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    panels = draw_levels(rng, effects, 3)
    values = draw_expression(rng, effects) + rng.normal(0, 0.4, (3, FEATURE_COUNT))[panels]
    return np.where(np.arange(FEATURE_COUNT) % 4 == panels[:, None], np.nan, values), {}


def simulate_many_plates(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    plates = draw_levels(rng, effects, 12)
    return draw_expression(rng, effects) + rng.normal(0, 0.6, (12, FEATURE_COUNT))[plates], {"plate": plates}


def simulate_count_batches(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    batches = draw_levels(rng, effects, 2)
    log_rates = draw_expression(rng, effects, 0.6) + rng.normal(0, 0.4, (2, FEATURE_COUNT))[batches]
    return draw_counts(rng, log_rates, np.where(batches, 1e5, 3e5)), {"batch": batches}


def simulate_site_on_few_features(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    sites = draw_levels(rng, effects, 2)
    shifts = rng.normal(0, 1.5, FEATURE_COUNT) * (rng.random(FEATURE_COUNT) < 0.2)
    return draw_expression(rng, effects) + np.outer(sites, shifts), {"site": sites}


def simulate_sex_and_chip(rng: np.random.Generator, effects: np.ndarray) -> Simulation:
    is_female, chips = draw_levels(rng, effects, 2), draw_levels(rng, effects, 4)
    logits = draw_expression(rng, effects) - 7 + rng.normal(0, 0.5, (4, FEATURE_COUNT))[chips]
    logits[:, : FEATURE_COUNT // 40] += 4 * is_female[:, None] - 2
    return 1 / (1 + 2**-logits), {"gender": np.where(is_female, "F", "M"), "chip": chips}


SCENARIOS: dict[str, Scenario] = {
    "two-depths": simulate_two_depths,
    "sparse-depths": simulate_sparse_depths,
    "logged-depths": simulate_logged_depths,
    "proportions": simulate_proportions,
    "missing-non-detects": simulate_missing_non_detects,
    "merged-panels": simulate_merged_panels,
    "many-plates": simulate_many_plates,
    "count-batches": simulate_count_batches,
    "site-on-few-features": simulate_site_on_few_features,
    "sex-and-chip": simulate_sex_and_chip,
}


def fit_scenario(scenario: Scenario, subtype_count: int, sample_count: int, seed: int) -> tuple[bool, float]:
    """Return whether the fit is correct, and its CPU time in seconds."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(subtype_count, size=sample_count)
    values, columns = scenario(rng, 1.5 * (rng.random((subtype_count, FEATURE_COUNT)) < MARKER_FRACTION)[truth])
    samples = pd.Index([f"s{index}" for index in range(sample_count)])
    cohort = Cohort({"omic": pd.DataFrame(values, samples, dtype=np.float32)}, pd.DataFrame(columns, samples))
    start = time.process_time()
    model = Consensus().fit(cohort)
    seconds = time.process_time() - start
    return model.n_clusters_ == subtype_count and adjusted_rand_score(truth, model.labels_.fillna(0)) >= 0.9, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, metavar="SCENARIO")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--samples", type=int, default=300)
    arguments, rows = parser.parse_args(), {}
    for name in arguments.scenarios or SCENARIOS:
        fits = np.array(
            [
                [fit_scenario(SCENARIOS[name], count, arguments.samples, seed) for seed in range(arguments.seeds)]
                for count in (1, 3)
            ]
        )
        correct_counts = [f"{count:.0f} of {arguments.seeds}" for count in fits[..., 0].sum(axis=1)]
        rows[f"`{name}`"] = [*correct_counts, f"{np.median(fits[..., 1]):.1f}"]
    columns = ["Correct, one subtype", "Correct, three subtypes", "CPU seconds"]
    table = format_markdown(pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("Scenario"))
    if arguments.scenarios:
        print(table)
    else:
        write_region("preprocessing.md", "artifacts", table)


if __name__ == "__main__":
    main()
