"""Test clinical variables for association with the subtypes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import chdtrc, fdtrc, gammaln, ndtr

from omitype.assess.concordance import score_agreement
from omitype.assess.failures import NotApplicableError
from omitype.assess.permutation import (
    ALPHA,
    MAX_BATCH_VALUES,
    adjust_holm,
    run_group_permutation_test,
    run_sequential_permutation_test,
)
from omitype.assess.subtypes import align_rows, as_subtypes, count_code_pairs, drop_empty_margins
from omitype.clinical.variables import select_testable_variables
from omitype.formatting import format_examples

# The limits on the random tables of one variable, and on their cells.
MAX_RANDOM_TABLES = 100_000
MAX_RANDOM_CELLS = 1_000_000
TEST_COLUMNS = [
    *("variable", "n", "test", "statistic", "p_value", "p_adjusted", "n_permutations"),
    *("asymptotic_p_value", "fisher_p_value", "anova_p_value", "nmi", "ari"),
]
SUBTYPE_COLUMNS = ["variable", "level", "subtype", "n", "count", "share", "median", "q1", "q3", "rest", "p_value"]


def clinical_tests(
    labels: pd.Series, table: pd.DataFrame, *, known: Collection[str] = (), seed: int = 0
) -> pd.DataFrame:
    """Test each clinical variable for association with the subtypes.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    table : DataFrame of shape (n_patients, n_variables)
        Clinical variables by sample id.
    known : collection of str, default=()
        Columns that are categorical, and are tested however many values they lack.
    seed : int, default=0
        Seeds the permutations.

    Returns
    -------
    DataFrame
        One row for each ``variable``, strongest first. ``p_value`` is the permutation test of χ² for categories and
        of the Kruskal–Wallis statistic for numbers, and ``p_adjusted`` is Holm's. Categories also have
        ``fisher_p_value``, ``nmi`` and ``ari``, and numbers ``anova_p_value``. ``attrs["notes"]`` lists the columns
        that are not tested.
    """
    subtypes = as_subtypes(labels)
    return run_association_tests(subtypes, *select_variables(subtypes, table, known), seed)


def select_variables(
    subtypes: pd.Series, table: pd.DataFrame, known: Collection[str]
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """Return the testable variables, aligned with `subtypes`, and the reason to skip each other column."""
    return select_testable_variables(align_rows(table, subtypes.index), subtypes.index, known)


def run_association_tests(
    subtypes: pd.Series, variables: Mapping[str, pd.Series], skip_reasons: Mapping[str, str], seed: int
) -> pd.DataFrame:
    alpha = ALPHA / max(len(variables), 1)  # permutations continue until the corrected decision is clear
    all_codes, rows, skip_reasons = subtypes.cat.codes.to_numpy(), [], dict(skip_reasons)
    for name, values in variables.items():
        is_observed = values.notna().to_numpy()
        codes = all_codes[is_observed]
        if not 1 < np.count_nonzero(np.bincount(codes)) < len(codes):
            skip_reasons[name] = "known in too few subtypes or samples"
        elif values.dtype == "category":
            levels = values.cat.codes.to_numpy()[is_observed]
            counts = count_code_pairs(codes, levels, (len(subtypes.cat.categories), len(values.cat.categories)))
            test = _test_categorical(drop_empty_margins(counts), alpha, seed)
            rows.append({"variable": name} | test | score_agreement(codes, levels))
        else:
            test = _test_numeric(codes, values.to_numpy()[is_observed], alpha, seed)
            rows.append({"variable": name, "n": len(codes)} | test)
    notes = [
        f"Not tested, as {reason}: {format_examples(names.index, 20)}."
        for reason, names in pd.Series(skip_reasons, dtype=object).groupby(lambda name: skip_reasons[name], sort=False)
    ]
    if not rows:
        raise NotApplicableError(" ".join(["Add columns such as age, sex or stage to the clinical table.", *notes]))
    tests = pd.DataFrame(rows, columns=TEST_COLUMNS)
    tests["p_adjusted"] = adjust_holm(tests["p_value"].to_numpy())
    # The asymptotic p-value ranks the variables for which no permutation was as extreme.
    is_bound = tests["p_value"] * (tests["n_permutations"] + 1) < 1.5
    order = np.lexsort([tests["asymptotic_p_value"], tests["p_value"].mask(is_bound, 0)])
    tests = tests.iloc[order].reset_index(drop=True)
    tests.attrs["notes"] = notes
    return tests


def _test_categorical(counts: np.ndarray, alpha: float, seed: int) -> dict[str, Any]:
    """Permute the labels by drawing tables with the same margins, at a cost that is independent of the sample size."""
    row_sums, column_sums = counts.sum(axis=1), counts.sum(axis=0)
    expected = np.outer(row_sums, column_sums) / counts.sum()
    rng = np.random.default_rng(seed)
    log_factorials = gammaln(np.arange(row_sums.max() + 1) + 1)
    fisher_statistics = []  # of the same tables; larger is less probable

    def compute_chi2(tables: np.ndarray) -> np.ndarray:
        return ((tables - expected) ** 2 / expected).sum(axis=(-2, -1))

    def draw_statistics(count: int) -> np.ndarray:
        size = min(count, max(1, MAX_BATCH_VALUES // counts.size))
        tables = stats.random_table.rvs(row_sums, column_sums, size=size, random_state=rng).astype(np.intp)
        fisher_statistics.append(log_factorials[tables].sum(axis=(1, 2)))
        return compute_chi2(tables)

    chi2 = compute_chi2(counts).item()
    max_permutations = max(min(MAX_RANDOM_TABLES, MAX_RANDOM_CELLS // counts.size), int(5 / alpha))
    result = run_sequential_permutation_test(chi2, draw_statistics, max_permutations, alpha)
    n_extreme = np.count_nonzero(np.concatenate(fisher_statistics) >= log_factorials[counts].sum() - 1e-7)
    fisher = stats.fisher_exact(counts).pvalue if counts.size == 4 else (n_extreme + 1) / (result.n_permutations + 1)
    return {
        "test": "χ²",
        "statistic": chi2,
        "p_value": result.p_value,
        "n_permutations": result.n_permutations,
        "asymptotic_p_value": chdtrc((len(row_sums) - 1) * (len(column_sums) - 1), chi2),
        "fisher_p_value": fisher,
    }


def _test_numeric(codes: np.ndarray, values: np.ndarray, alpha: float, seed: int) -> dict[str, Any]:
    ranks = _standardize_values(stats.rankdata(values))
    result = run_group_permutation_test(
        codes, ranks[:, None], _compute_kruskal_statistic, seed=seed, budget_fraction=0.1, alpha=alpha
    )
    sizes = np.bincount(codes)
    between_df, within_df = np.count_nonzero(sizes) - 1, len(codes) - np.count_nonzero(sizes)
    kruskal, between_sum_of_squares = (
        (np.bincount(codes, scaled) ** 2 / np.maximum(sizes, 1)).sum()
        for scaled in (ranks, _standardize_values(values))
    )
    f_statistic = (
        between_sum_of_squares / between_df / (max(len(codes) - 1 - between_sum_of_squares, 1e-12) / within_df)
    )
    return {
        "test": "Kruskal–Wallis",
        "statistic": kruskal,
        "p_value": result.p_value,
        "n_permutations": result.n_permutations,
        "asymptotic_p_value": chdtrc(between_df, kruskal),
        "anova_p_value": fdtrc(between_df, within_df, f_statistic),
    }


def _compute_kruskal_statistic(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """On standardized ranks, the between-group sum of squares is Kruskal and Wallis's H, corrected for ties."""
    return (1 / sizes) @ sums[:, 0] ** 2


def _standardize_values(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std(ddof=1)


def clinical_by_subtype(labels: pd.Series, table: pd.DataFrame, *, known: Collection[str] = ()) -> pd.DataFrame:
    """Compare each clinical variable between each subtype and the other samples.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    table : DataFrame of shape (n_patients, n_variables)
        Clinical variables by sample id.
    known : collection of str, default=()
        Columns that are categorical, and are tested however many values they lack.

    Returns
    -------
    DataFrame
        One row for each ``variable``, ``level`` and ``subtype``: ``count`` and ``share`` of a category, or ``median``,
        ``q1`` and ``q3`` of a number, and the share or median in the ``rest``. ``p_value`` is the two-sided
        hypergeometric or Mann–Whitney test, and ``q_value`` is Benjamini and Hochberg's.
    """
    subtypes = as_subtypes(labels)
    return describe_variables(subtypes, select_variables(subtypes, table, known)[0])


def describe_variables(subtypes: pd.Series, variables: Mapping[str, pd.Series]) -> pd.DataFrame:
    codes, rows = subtypes.cat.codes.to_numpy(), []
    for name, values in variables.items():
        describe = _describe_categorical if values.dtype == "category" else _describe_numeric
        rows += [{"variable": name} | row for row in describe(codes[values.notna()], values.dropna())]
    table = pd.DataFrame(rows, columns=SUBTYPE_COLUMNS, dtype=object)
    table = table.astype(dict.fromkeys(SUBTYPE_COLUMNS[4:], float) | {"n": int, "subtype": int})
    table["subtype"] = pd.Categorical.from_codes(table["subtype"], subtypes.cat.categories)
    return table.assign(q_value=stats.false_discovery_control(table["p_value"]))


def _describe_categorical(codes: np.ndarray, values: pd.Series) -> list[dict[str, Any]]:
    levels = values.cat.categories
    counts = count_code_pairs(codes, values.cat.codes.to_numpy(), (int(codes.max()) + 1, len(levels)))
    n_samples, sizes, totals = counts.sum(), counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    upper_tails = stats.hypergeom.sf(counts - 1, n_samples, totals, sizes)
    lower_tails = stats.hypergeom.sf(sizes - counts - 1, n_samples, n_samples - totals, sizes)
    p_values = np.minimum(2 * np.minimum(upper_tails, lower_tails), 1)
    rest_fractions = (totals - counts) / np.where(sizes < n_samples, n_samples - sizes, np.nan)
    return [
        {"level": level, "subtype": code, "n": sizes[code, 0], "count": counts[code, column]}
        | {"share": counts[code, column] / sizes[code, 0]}
        | {"rest": rest_fractions[code, column], "p_value": p_values[code, column]}
        for column, level in enumerate(levels)
        for code in np.flatnonzero(sizes)
    ]


def _describe_numeric(codes: np.ndarray, values: pd.Series) -> list[dict[str, Any]]:
    numbers = values.to_numpy()
    ranks, rows = _standardize_values(stats.rankdata(numbers)), []
    for code in np.unique(codes):
        is_member = codes == code
        size, rest = is_member.sum(), numbers[~is_member]
        z_score = ranks[is_member].sum() / np.sqrt(size * len(rest) / len(codes)) if len(rest) else 0
        row = dict(zip(("q1", "median", "q3"), np.quantile(numbers[is_member], [0.25, 0.5, 0.75]), strict=True))
        row |= {"rest": np.median(rest) if len(rest) else np.nan, "p_value": 2 * ndtr(-abs(z_score))}
        rows.append({"subtype": code, "n": size} | row)
    return rows
