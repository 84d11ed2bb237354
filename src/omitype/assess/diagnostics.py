"""Reasons to doubt the subtypes. They are judged on a bounded sample, since every run computes them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omitype.assess.concordance import agreement
from omitype.assess.memory import get_clinical_sample_size
from omitype.assess.omics import encode_patterns, flag_measured
from omitype.assess.separation import compute_explained_variance
from omitype.assess.subtypes import align_rows, as_subtypes, count_code_pairs, drop_empty_margins
from omitype.base.result import Result
from omitype.clinical import Clinical
from omitype.clinical.variables import is_label_column, is_technical_column
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.formatting import format_examples
from omitype.options import format_parameter

UNDECIDABLE_CONFOUNDING = "undecidable_confounding"  # the code that the audit of the fit emits
MAX_SAMPLES = 20_000
# An association counts if a class of MIN_CLASS_SIZE has a Bonferroni-corrected p-value below MAX_P_VALUE.
MAX_P_VALUE = 1e-3
MIN_CLASS_SIZE = 5
MAX_LEVELS = 2_000
N_QUANTILE_BINS = 20
# The explained fraction of class membership from which a technical factor confounds, and any column is equivalent.
MIN_CONFOUNDING_R2 = 0.4
MIN_EQUIVALENT_R2 = 0.75
# An omic dominates with this share of the weight, or of the variance between subtypes.
MIN_DOMINANT_FRACTION = 0.9
MIN_STABILITY = 0.6


class Association(NamedTuple):
    """Adjusted R² of class membership, which is 0 for a class whose association is not significant."""

    by_subtype: np.ndarray  # each subtype, as explained by the factor
    overall: float  # the subtypes together, as explained by the factor: Goodman and Kruskal's τ
    maximum: float  # over all subtypes, and over all levels as explained by the subtypes


def diagnose(result: Result, cohort: Cohort | None = None, clinical: Clinical | None = None) -> list[Diagnostic]:
    """Check the subtypes for confounding, dependence on one omic and weak structure.

    Parameters
    ----------
    result : Result
        The labels and their evidence. Its own ``diagnostics`` are not repeated.
    cohort : Cohort, optional
        Supplies the omics that each sample has.
    clinical : Clinical, optional
        The clinical table.

    Returns
    -------
    list of Diagnostic
        With the codes ``sparse_clinical_data``, ``technical_confounding``, ``equivalent_clinical_column``,
        ``equivalent_classification``, ``availability_confounding``, ``dominant_omic``, ``no_structure``,
        ``continuum``, ``unstable_subtypes`` and ``low_confidence``.
    """
    labels, size = result.labels, min(MAX_SAMPLES, get_clinical_sample_size(clinical))
    if len(labels) > size:
        labels = labels.iloc[np.sort(np.random.default_rng(0).choice(len(labels), size, replace=False))]
    subtypes = as_subtypes(labels)
    if len(subtypes.cat.categories) < 2:
        return []
    return [
        *(() if clinical is None else _check_clinical_table(subtypes, clinical, result)),
        *(() if cohort is None else _check_availability(subtypes, cohort)),
        *_check_omics(result),
        *_check_structure(result),
    ]


def cautions(result: Result, cohort: Cohort | None = None, clinical: Clinical | None = None) -> list[str]:
    """Return the messages of the warnings among `diagnose`.

    Parameters
    ----------
    result : Result
        The labels and their evidence.
    cohort : Cohort, optional
        Supplies the omics that each sample has.
    clinical : Clinical, optional
        The clinical table.

    Returns
    -------
    list of str
    """
    return [item.message for item in diagnose(result, cohort, clinical) if item.severity == "warning"]


def _check_clinical_table(subtypes: pd.Series, clinical: Clinical, result: Result) -> Iterator[Diagnostic]:
    if clinical.table.empty:
        return
    table = align_rows(clinical.table, subtypes.index)
    if (coverage := table.notna().any(axis=1).mean()) < 0.5:
        message = (
            f"Only {coverage:.0%} of the samples have clinical data in {clinical.origin}, so survival and the clinical "
            "tests rest on those alone. If the ids are spelled differently there, link them with `sample_map`."
        )
        yield Diagnostic("sparse_clinical_data", "warning", message)
    # The audit of the fit reports the technical columns that it examined and could not remove.
    is_undecidable = result.settings.get("batch") != "none" and any(
        item.code == UNDECIDABLE_CONFOUNDING for item in result.diagnostics
    )
    corrected_factors = {str(adjustment.factor) for adjustment in result.adjustments}
    for column, values in table.items():
        association = measure_association(subtypes, _discretize_column(values))
        is_corrected = str(column) in corrected_factors
        if not (is_corrected or is_technical_column(column)):
            yield from _describe_equivalence(column, association, subtypes.cat.categories)
        elif association.maximum >= MIN_CONFOUNDING_R2 and not is_undecidable:
            remedy = f"Unless biology explains that, rerun with {format_parameter('batch', str(column))}."
            message = (
                f"The subtypes are associated with the column {column!r} (R² up to {association.maximum:.2f}), so they "
                f"may be technical. {'The correction has not removed the association.' if is_corrected else remedy}"
            )
            yield Diagnostic("technical_confounding", "warning", message)


def _describe_equivalence(column: object, association: Association, names: pd.Index) -> Iterator[Diagnostic]:
    if association.overall >= MIN_EQUIVALENT_R2:
        subject, r2 = "the subtypes", association.overall
    elif len(matches := names[association.by_subtype >= MIN_EQUIVALENT_R2]):
        subject = f"subtype{'s' * (len(matches) > 1)} {format_examples(matches, 6)}"
        r2 = association.by_subtype.max()
    else:
        return
    finding = f"The clinical column {column!r} nearly determines {subject} (R² = {r2:.2f})."
    if is_label_column(column):
        yield Diagnostic("equivalent_classification", "info", finding)
    else:
        advice = "If it records how the samples were collected or measured, that may be all that the labels reflect."
        yield Diagnostic("equivalent_clinical_column", "warning", f"{finding} {advice}")


def _discretize_column(values: pd.Series) -> np.ndarray:
    """Return codes of the levels, or of quantile bins if the column is continuous."""
    is_ordered = values.dtype.kind in "iufM"
    codes, levels = pd.factorize(values, sort=is_ordered)
    n_observed = np.count_nonzero(codes >= 0)
    if not is_ordered or len(levels) <= n_observed // (2 * MIN_CLASS_SIZE):
        return codes
    n_bins = int(np.clip(n_observed // MIN_CLASS_SIZE, 2, N_QUANTILE_BINS))
    if len(levels) <= n_bins:
        return codes
    counts = np.bincount(codes[codes >= 0])
    return np.append((counts.cumsum() - counts) * n_bins // n_observed, -1)[codes]


def measure_association(subtypes: pd.Series, factor_codes: np.ndarray) -> Association:
    """Measure how far a factor and the subtypes determine each other. `factor_codes` is aligned with `subtypes`."""
    by_subtype, n_levels = np.zeros(len(subtypes.cat.categories)), int(factor_codes.max(initial=0)) + 1
    if n_levels > MAX_LEVELS:
        return Association(by_subtype, 0, 0)
    counts = count_code_pairs(subtypes.cat.codes.to_numpy(), factor_codes, (len(by_subtype), n_levels))
    table = drop_empty_margins(counts).astype(float)
    if min(table.shape) < 2 or max(table.shape) > table.sum() / 2:
        return Association(by_subtype, 0, 0)
    by_subtype[counts.any(axis=1)] = subtype_r2 = _compute_membership_r2(table)
    sizes = table.sum(axis=1)
    overall = np.average(subtype_r2, weights=sizes * (sizes.sum() - sizes))
    return Association(by_subtype, overall, max(subtype_r2.max(), _compute_membership_r2(table.T).max()))


def _compute_membership_r2(table: np.ndarray) -> np.ndarray:
    """Return the adjusted R² of each row's indicator given the columns, or 0 if it is not significant."""
    n_samples, row_sums, df = table.sum(), table.sum(axis=1), table.shape[1] - 1
    between = (table**2 / table.sum(axis=0)).sum(axis=1) - row_sums**2 / n_samples
    r2 = between / (row_sums * (1 - row_sums / n_samples))
    is_significant = chdtrc(df, np.maximum(n_samples * r2, 0)) * sum(table.shape) < MAX_P_VALUE
    is_large = np.minimum(row_sums, n_samples - row_sums) >= MIN_CLASS_SIZE
    return np.where(is_significant & is_large, 1 - (1 - r2) * (n_samples - 1) / (n_samples - 1 - df), 0)


def _check_availability(subtypes: pd.Series, cohort: Cohort) -> Iterator[Diagnostic]:
    if all(len(omic.samples) == len(cohort.samples) for omic in cohort.values()):
        return
    measured = flag_measured(subtypes.index, {name: omic.samples for name, omic in cohort.items()})
    if (r2 := measure_association(subtypes, encode_patterns(measured)).maximum) >= MIN_CONFOUNDING_R2:
        names = [
            str(name)
            for name, flags in measured.items()
            if measure_association(subtypes, flags.to_numpy(np.intp)).maximum >= MIN_CONFOUNDING_R2
        ]
        message = (
            f"The subtypes are associated with which omics were measured{', above all ' * bool(names)}"
            f"{' and '.join(names)} (R² up to {r2:.2f}). They may reflect missing data and not biology. "
            "Compare with a run on the omics that nearly all samples have."
        )
        yield Diagnostic("availability_confounding", "warning", message)


def _check_omics(result: Result) -> Iterator[Diagnostic]:
    if result.method is not None and (evidence := _find_dominant_omic(result)):
        yield Diagnostic(
            "dominant_omic", "warning", f"One omic decides the subtypes: {evidence}. The others add little."
        )


def _find_dominant_omic(result: Result) -> str | None:
    if len(result.scores) < 2:
        return None
    subtypes = as_subtypes(result.labels)
    variances = pd.Series({name: compute_explained_variance(subtypes, table) for name, table in result.scores.items()})
    for fractions, quantity in ((result.omic_weights, "weight"), (variances, "variance between subtypes")):
        if fractions is not None and len(fractions) > 1 and fractions.max() > MIN_DOMINANT_FRACTION * fractions.sum():
            return f"{fractions.idxmax()} has {fractions.max() / fractions.sum():.0%} of the {quantity}"
    if len(result.omic_labels) > 1:
        scores = {name: agreement(subtypes, labels)["ari"] for name, labels in result.omic_labels.items()}
        (name, best_ari), (_, second_ari) = pd.Series(scores).fillna(0).nlargest(2).items()
        if best_ari >= MIN_DOMINANT_FRACTION and second_ari <= 1 - MIN_DOMINANT_FRACTION:
            return f"{name} alone finds them (ARI {best_ari:.2f})"
    return None


def _check_structure(result: Result) -> Iterator[Diagnostic]:
    if result.structure is not None and result.structure.kind == "none":
        message = (
            "The structure is weak: one population without subtypes could look like this cohort "
            f"(p = {result.structure.p_value:.2g}). The labels may only divide noise."
        )
        yield Diagnostic("no_structure", "warning", message)
    elif result.structure is not None and result.structure.kind == "continuum":
        message = (
            "The samples form a continuum, not distinct groups. The subtypes are regions of it, with soft borders."
        )
        yield Diagnostic("continuum", "warning", message)
    if result.stability is not None and len(unstable := result.stability.index[result.stability < MIN_STABILITY]):
        message = (
            f"The structure is weak for subtype{'s' * (len(unstable) > 1)} {', '.join(map(str, unstable))}, with a "
            f"stability below {MIN_STABILITY}. Another cohort may not show it."
        )
        yield Diagnostic("unstable_subtypes", "warning", message)
    elif result.confidence is not None and (fraction := (result.confidence.to_numpy() < 0.5).mean()) > 0.5:
        message = f"The structure is weak: {fraction:.0%} of the samples are assigned with a confidence below 0.5."
        yield Diagnostic("low_confidence", "warning", message)
