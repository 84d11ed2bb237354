"""Hazard ratios, the test of their assumption, restricted mean survival and the C-index."""

from functools import partial
from typing import Any

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.assess.permutation import ALPHA
from omitype.formatting import format_count
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import forest as plots
from omitype.report.sections import Summary
from omitype.report.sections.common import (
    describe_adjustment,
    export_analysis,
    format_intervals,
    format_time,
    make_subtype_badges,
)

TITLE = "Size of the survival effect"
ESTIMATE_TITLES = {"apparent": "Fitted patients", "cross_validated": "Held-out patients"}


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    if (cox := export_analysis(page, assessment, "cox")) is not None:
        _add_hazard_ratios(page, assessment, cox)
    if (tests := export_analysis(page, assessment, "proportional_hazards")) is not None:
        page.add_paragraph(_describe_proportionality(tests))
    _add_effect_table(page, assessment)
    if (c_index := export_analysis(page, assessment, "c_index")) is not None:
        _add_c_index(page, c_index, has_covariates=bool(assessment.tables["cox"].attrs["adjusted_for"]))


def _add_hazard_ratios(page: Page, assessment: Assessment, cox: pd.DataFrame) -> None:
    fit = cox.attrs
    adjustment = describe_adjustment(fit["adjusted_for"], fit["stratified_by"])
    page.add_paragraph(
        f"Cox regression{f', {adjustment},' if adjustment else ''} uses {fit['n_patients']:,} patients and",
        f"{format_count(fit['n_events'], 'event')}.",
        f"The likelihood-ratio test of the subtypes gives {formatting.format_p_statement(fit['p_value'])}.",
        "" if adjustment else "Name clinical columns in `covariates` or `strata` to adjust for them.",
    )
    caption = f"Hazard ratios against subtype {fit['reference']}, the largest. Above 1, events come sooner."
    page.add_figure("hazard_ratios", caption, plots.hazard_ratios, cox, assessment.subtypes.cat.categories)
    page.add_notes(fit["notes"])


def _describe_proportionality(tests: pd.DataFrame) -> str:
    evidence = f"Schoenfeld test, {formatting.format_p_statement(tests.attrs['p_value'])}"
    if tests.attrs["p_value"] < ALPHA:
        finding = (
            f"The subtypes' hazards are not proportional ({evidence}), so each ratio is an average over time. "
            "Prefer the restricted mean survival, or the ratios by period."
        )
    else:
        finding = f"The subtypes' hazard ratios are not shown to change over time ({evidence})."
    covariates = tests[tests["variable"] != "subtype"]
    if len(violators := covariates["variable"][covariates["p_value"] * len(covariates) < ALPHA].unique()):
        finding += f" The effect of {formatting.format_list(violators)} changes over time; consider stratifying by it."
    return finding


def _add_effect_table(page: Page, assessment: Assessment) -> None:
    if (means := export_analysis(page, assessment, "restricted_mean")) is None:
        return
    columns: dict[str, Any] = {"Subtype": make_subtype_badges(assessment, means.index)}
    if (cox := assessment.tables.get("cox")) is not None:
        columns["Hazard ratio"] = _format_ratios(
            cox[cox["variable"] == "subtype"].set_index("level"), means.index, cox.attrs["reference"]
        )
    if (periods := export_analysis(page, assessment, "cox_periods")) is not None:
        for period, rows in periods.groupby("period"):
            heading = (
                f"{'Up to' if period == 'early' else 'After'} {format_time(assessment, periods.attrs['split_time'])}"
            )
            columns[heading] = _format_ratios(
                rows.set_index("subtype"), means.index, assessment.tables["cox"].attrs["reference"]
            )
    unit = assessment.follow_up and assessment.follow_up.unit
    mean_heading = f"Restricted mean, {unit}" if unit else "Restricted mean"
    columns[mean_heading] = format_intervals(means[["restricted_mean", "low", "high"]], formatting.format_number)
    differences = means[["difference", "difference_low", "difference_high"]]
    columns["Difference"] = format_intervals(differences, formatting.format_number)
    caption = (
        "With 95% intervals. The restricted mean is the unadjusted mean survival up to "
        f"{format_time(assessment, means.attrs['time_limit'])}, and its difference is from subtype "
        f"{means.attrs['reference']}. It does not assume proportional hazards."
    )
    page.add_table(columns, caption=caption, collapsed_title="Hazard ratios and restricted mean survival")


def _format_ratios(ratios: pd.DataFrame, subtypes: pd.Index, reference: str) -> list[str]:
    texts = {
        name: formatting.format_ratio_interval(*values)
        for name, *values in ratios[["hazard_ratio", "low", "high"]].itertuples()
    }
    return [texts.get(name, "reference" if str(name) == reference else formatting.MISSING_VALUE) for name in subtypes]


def _add_c_index(page: Page, table: pd.DataFrame, *, has_covariates: bool) -> None:
    format_index = partial(formatting.format_decimal, n_digits=3)
    if not has_covariates:
        page.add_paragraph(
            f"The subtypes alone have a C-index of {format_index(table.loc['apparent', 'with_subtypes'])} in the",
            "fitted patients, where 0.5 is chance.",
        )
        return
    columns: dict[str, Any] = {
        "C-index": table.index.map(ESTIMATE_TITLES),
        "Covariates alone": map(format_index, table["covariates"]),
        "With subtypes": map(format_index, table["with_subtypes"]),
        "Gain": format_intervals(table[["gain", "gain_low", "gain_high"]], format_index),
    }
    caption = (
        "What the subtypes add to the covariates in ordering patients by risk, with a 95% interval. "
        "The gain in the fitted patients is optimistic; the held-out one is from five-fold cross-validation."
    )
    page.add_table(columns, caption=caption)
    page.add_notes(table.attrs["notes"])
