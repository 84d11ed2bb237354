"""The gain in Harrell's concordance index from adding the subtypes to the clinical covariates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from omitype.assess.cox import CoxModel, fit_cox
from omitype.assess.cox_data import CoxData
from omitype.assess.failures import NotApplicableError
from omitype.assess.survival import Z_95

# The pairs are enumerated, so the cost is quadratic in the patients.
MAX_PATIENTS = 10_000
PAIRS_PER_CHUNK = 2_000_000
N_FOLDS = 5
# A training fold supplies only coefficients, which hardly depend on pooling its times.
MAX_FOLD_TIMES = 50


class ConcordanceComparison(NamedTuple):
    covariates: float
    with_subtypes: float
    gain: float
    gain_low: float
    gain_high: float


def compute_c_index_gain(
    labels: pd.Series,
    time: pd.Series,
    event: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    strata: pd.DataFrame | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Compare Harrell's C-index of Cox models with and without the subtypes.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    time, event : Series of shape (n_patients,)
        Follow-up times, and 1 for an event or 0 for censoring, by sample id.
    covariates, strata : DataFrame, optional
        As in `cox_regression`. Only pairs within a stratum are compared. Without covariates, the baseline is 0.5.
    seed : int, default=0
        Seeds the folds.

    Returns
    -------
    DataFrame
        The index with the ``covariates`` alone and ``with_subtypes``, their difference ``gain``, and its 95%
        infinitesimal-jackknife interval ``gain_low`` to ``gain_high``. The row ``"apparent"`` scores the patients that
        the models were fitted to, which is optimistic. The row ``"cross_validated"`` scores five held-out folds; it
        is present if there are covariates and all folds converge.

    References
    ----------
    Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the yield of medical tests. JAMA
    1982;247(18):2543–2546.
    """
    return compare_models(CoxModel.from_series(labels, time, event, covariates, strata), seed)


def compare_models(model: CoxModel, seed: int) -> pd.DataFrame:
    rows = np.random.default_rng(seed).permutation(len(model.design))[:MAX_PATIENTS]
    data, design = model.data.select_rows(rows), model.design[rows]
    designs = (design[:, ~model.is_subtype_term], design)
    risks = np.stack([designs[0] @ model.covariate_fit.coefficients, design @ model.full_fit.coefficients])
    comparisons, notes = {"apparent": compare_risks(risks, data, data.strata.codes)}, []
    if designs[0].shape[1]:
        # Each fold receives its share of every subtype's events.
        folds = np.lexsort([data.event, data.variables["subtype"].cat.codes]).argsort() % N_FOLDS
        try:
            for fold in range(N_FOLDS):
                is_test = folds == fold
                for model_risks, terms in zip(risks, designs, strict=True):
                    model_risks[is_test] = _predict_fold(terms, data, is_test)
            # Risks from different folds are on different scales, so no pair spans two folds.
            comparisons["cross_validated"] = compare_risks(risks, data, data.strata.codes.astype(int) * N_FOLDS + folds)
        except NotApplicableError:
            notes.append("The C-index is not cross-validated, since a fold has too few events.")
    table = pd.DataFrame(comparisons.values(), pd.Index(comparisons, name="estimate"))
    table.attrs = {"n_patients": len(rows), "notes": notes}
    return table


def _predict_fold(design: np.ndarray, data: CoxData, is_test: np.ndarray) -> np.ndarray:
    is_varying = np.ptp(design[~is_test], axis=0) > 0
    fit = fit_cox(design[~is_test][:, is_varying], data.select_rows(~is_test), MAX_FOLD_TIMES)
    return design[is_test][:, is_varying] @ fit.coefficients


def compare_risks(risks: np.ndarray, data: CoxData, groups: np.ndarray) -> ConcordanceComparison:
    """Compare two rows of risk scores on the pairs that share a value of `groups`."""
    # A patient who is censored at the time of an event outlives it.
    exit_order = 2 * np.unique(data.time, return_inverse=True)[1] + ~data.event
    # By patient: the comparable pairs, and for each model the concordant minus the discordant ones.
    sums = np.zeros((3, len(exit_order)))
    for group in np.unique(groups[data.event]):
        members = np.flatnonzero(groups == group)
        cases = members[data.event[members]]
        for chunk in np.array_split(cases, 1 + len(cases) * len(members) // PAIRS_PER_CHUNK):
            is_comparable = exit_order[chunk, None] < exit_order[members]
            signs = [np.sign(scores[chunk, None] - scores[members]) * is_comparable for scores in risks.round(12)]
            for total, pairs in zip(sums, [is_comparable, *signs], strict=True):
                total[chunk] += pairs.sum(axis=1)
                total[members] += pairs.sum(axis=0)
    pair_counts, n_pairs = sums[0], sums[0].sum() / 2
    if not n_pairs:
        raise NotApplicableError("No pair of patients has a known order of events, so there is no C-index.")
    baseline, augmented = 0.5 + sums[1:].sum(axis=1) / (4 * n_pairs)
    gain = augmented - baseline
    margin = Z_95 * np.linalg.norm((sums[2] - sums[1]) / 2 - gain * pair_counts) / n_pairs
    return ConcordanceComparison(baseline, augmented, gain, gain - margin, gain + margin)
