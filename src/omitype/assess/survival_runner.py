"""Run the survival analyses of an assessment, which share one life table and one Cox model."""

import numpy as np
import pandas as pd

from omitype.assess import c_index, proportional_hazards, restricted_mean, subgroups, survival
from omitype.assess.assessment import Assessment
from omitype.assess.cox import CoxModel, tabulate_model
from omitype.assess.cox_data import prepare_cox_data
from omitype.assess.failures import NotApplicableError, record_failure
from omitype.assess.life_table import LifeTable, SurvivalRecords, join_survival
from omitype.assess.logrank import compare_survival
from omitype.assess.permutation import ALPHA


def analyze_survival(assessment: Assessment) -> None:
    clinical, options, tables, seed = assessment.clinical, assessment.options, assessment.tables, assessment.seed
    follow_up = options.select_follow_up(clinical)
    if clinical is None or follow_up is None:
        raise NotApplicableError("Supply `clinical`, a table with the columns 'time' and 'event', to compare survival.")
    records = join_survival(assessment.subtypes, follow_up.time, follow_up.event)
    life_table = LifeTable.from_records(records)
    assessment.follow_up = follow_up
    assessment.headline = {"endpoint": follow_up.name} | compare_survival(life_table, seed)
    year = follow_up.units_per_year
    times_by_column = {f"survival_{years:g}y": years * year for years in sorted(options.years)} if year else {}
    tables["survival_curves"] = survival.estimate_curves(life_table)
    tables["survival"] = survival.summarize_curves(life_table, tables["survival_curves"], times_by_column)
    binning_note = f"Times are rounded up to {len(life_table.times):,} of their quantiles."
    tables["survival"].attrs["notes"] = [*follow_up.notes, *[binning_note] * life_table.is_binned]
    if assessment.survival is None:
        assessment.left_out["survival_test"] = assessment.headline["note"]
        return
    with record_failure(assessment.left_out, "restricted_mean"):
        time_limit = _round_down_to_years(restricted_mean.find_time_limit(life_table), year)
        tables["restricted_mean"] = restricted_mean.integrate_curves(life_table, time_limit)
    if len(tables["survival"]) > 2:
        with record_failure(assessment.left_out, "survival_pairs"):
            tables["survival_pairs"] = survival.compare_pairs(life_table, seed)
    if len(clinical.endpoints) > 1:
        with record_failure(assessment.left_out, "survival_endpoints"):
            cached_tests = {follow_up.name: assessment.headline}
            tests = survival.compare_endpoints(assessment.subtypes, clinical, options, seed, cached_tests)
            tables["survival_endpoints"] = tests
    covariates, strata = (clinical.table[list(columns)] for columns in (options.covariates, options.strata))
    with record_failure(assessment.left_out, "cox"):
        _fit_cox_model(assessment, records, covariates, strata, year)
    if options.treatment is not None:
        with record_failure(assessment.left_out, "treatment"):
            treatment = clinical.table[options.treatment]
            tables["treatment"] = subgroups.estimate_treatment_effects(records, treatment, covariates, strata)


def _fit_cox_model(
    assessment: Assessment, records: SurvivalRecords, covariates: pd.DataFrame, strata: pd.DataFrame, year: float | None
) -> None:
    tables, data = assessment.tables, prepare_cox_data(records, covariates, strata)
    if data.strata_names:
        with record_failure(assessment.left_out, "survival_strata"):
            tables["survival_strata"] = subgroups.compare_within_strata(data, assessment.seed)
    model = CoxModel.from_data(data)
    tables["cox"] = tabulate_model(model)
    with record_failure(assessment.left_out, "c_index"):
        tables["c_index"] = c_index.compare_models(model, assessment.seed)
    with record_failure(assessment.left_out, "proportional_hazards"):
        tables["proportional_hazards"] = tests = proportional_hazards.regress_residuals(model)
        if tests.attrs["p_value"] < ALPHA:
            with record_failure(assessment.left_out, "cox_periods"):
                split_time = _round_down_to_years(np.median(data.time[data.event]), year)
                tables["cox_periods"] = proportional_hazards.fit_periods(model, split_time)


def _round_down_to_years(time: float, year: float | None) -> float:
    return time // year * year if year and time >= 2 * year else time
