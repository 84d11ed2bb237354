"""Effects within subgroups: the subtypes within each stratum, and a treatment within each subtype."""

from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.assess.cox import fit_cox, tabulate_coefficients
from omitype.assess.cox_data import CoxData, drop_uninformative, encode_terms, prepare_cox_data
from omitype.assess.failures import NotApplicableError
from omitype.assess.life_table import LifeTable, SurvivalRecords, join_survival
from omitype.assess.logrank import compare_survival
from omitype.assess.permutation import adjust_holm
from omitype.clinical.categories import as_categories
from omitype.formatting import format_examples

MAX_TREATMENT_LEVELS = 10


def fit_treatment_interaction(
    labels: pd.Series,
    time: pd.Series,
    event: pd.Series,
    treatment: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    strata: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Estimate a treatment's hazard ratio within each subtype, and test whether the ratios differ.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    treatment : Series of shape (n_patients,)
        Two to ten treatments by sample id. The first in natural order is the reference. Subtypes or rare
        treatments are excluded until each combination has an event.
    covariates, strata : DataFrame, optional
        As in `cox_regression`.

    Returns
    -------
    DataFrame
        One row for each ``subtype`` and ``treatment``: ``n``, ``n_reference``, ``coefficient``, ``standard_error``,
        ``hazard_ratio``, its 95% interval ``low`` to ``high``, and ``p_value``. ``attrs`` holds ``reference``,
        ``n_patients``, ``n_events``, ``notes``, and the likelihood-ratio test of the interaction:
        ``likelihood_ratio``, ``df`` and ``p_value``.
    """
    return estimate_treatment_effects(join_survival(labels, time, event), treatment, covariates, strata)


def estimate_treatment_effects(
    records: SurvivalRecords, treatment: pd.Series, covariates: pd.DataFrame | None, strata: pd.DataFrame | None
) -> pd.DataFrame:
    name = f"treatment {treatment.name!r}" if treatment.name else "treatment arm"
    data = prepare_cox_data(records, pd.concat([covariates, treatment.rename(name)], axis=1), strata)
    arms = as_categories(data.variables.get(name, pd.Series([], dtype=object))).cat.remove_unused_categories()
    if not 2 <= len(arms.cat.categories) <= MAX_TREATMENT_LEVELS:
        raise NotApplicableError(f"`treatment` must name a column with 2 to {MAX_TREATMENT_LEVELS} values with events.")
    event_counts = pd.crosstab(data.variables["subtype"][data.event], arms[data.event])
    subtypes, kept_arms = _select_estimable_cells(event_counts)
    notes = list(data.notes)
    for kind, excluded in (
        ("subtypes", event_counts.index.difference(subtypes)),
        ("treatments", event_counts.columns.difference(kept_arms)),
    ):
        if len(excluded):
            notes.append(
                f"Excluded, as some of their combinations have no event: {kind} {format_examples(excluded, 30)}."
            )
    arms = arms.cat.set_categories(kept_arms.tolist())
    data = replace(data, variables=data.variables.assign(**{name: arms}))
    data = drop_uninformative(data.select_rows((data.variables["subtype"].isin(subtypes) & arms.notna()).to_numpy()))
    arms, patient_subtypes = data.variables[name], data.variables["subtype"]
    reference, *other_arms = arms.cat.categories
    _, shared_design = encode_terms(data.variables.drop(columns=name))
    cells = {
        (subtype, arm): (patient_subtypes == subtype) & (arms == arm) for subtype in subtypes for arm in other_arms
    }
    fit = fit_cox(np.column_stack([*cells.values(), shared_design]), data)
    test = fit.compare_nested(fit_cox(np.column_stack([*(arms == arm for arm in other_arms), shared_design]), data))
    rows = [
        (subtype, arm, is_member.sum(), ((patient_subtypes == subtype) & (arms == reference)).sum())
        for (subtype, arm), is_member in cells.items()
    ]
    table = pd.DataFrame(rows, columns=["subtype", "treatment", "n", "n_reference"])
    table = table.join(tabulate_coefficients(fit.coefficients, fit.standard_errors))
    table.attrs = {
        "reference": str(reference),
        "n_patients": len(data.time),
        "n_events": int(data.event.sum()),
        "likelihood_ratio": test.statistic,
        "df": test.df,
        "p_value": test.p_value,
        "notes": notes,
    }
    return table


def _select_estimable_cells(event_counts: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """Return the subtypes and treatments with the most events, such that each of their combinations has one."""
    arm_ranks = event_counts.sum().rank(method="first", ascending=False)
    tables = (event_counts.loc[:, arm_ranks <= n_arms] for n_arms in range(2, len(arm_ranks) + 1))
    candidates = [complete for table in tables if len(complete := table[table.all(axis=1)]) > 1]
    if not candidates:
        raise NotApplicableError("Fewer than two subtypes have events under two treatments, so none is compared.")
    best = max(candidates, key=lambda table: table.to_numpy().sum())
    return best.index, best.columns


def compare_within_strata(data: CoxData, seed: int) -> pd.DataFrame:
    """Return the permutation log-rank test of the subtypes within each stratum, with Holm's correction."""
    subtypes, strata = data.variables["subtype"].cat, data.strata.remove_unused_categories()
    codes, tests = subtypes.codes.to_numpy(), {}
    for stratum in strata.categories:
        stratum_codes = np.where(strata == stratum, codes, -1)
        records = SurvivalRecords(stratum_codes, data.time, data.event, data.variables.index, subtypes.categories)
        tests[stratum] = compare_survival(LifeTable.from_records(records), seed, 1 / len(strata.categories))
    table = pd.DataFrame.from_dict(tests, orient="index").rename_axis("stratum")
    table = table.reindex(columns=["n_patients", "n_events", "p_value", "n_permutations"])
    return table.assign(p_adjusted=adjust_holm(table["p_value"].to_numpy()))
