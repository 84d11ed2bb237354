"""Fit, test the subtypes against technical factors and sex, and refit without the factors that made subtypes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from omitype.base.partition import OmicView, PartitionFit
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.options import format_parameter
from omitype.preprocessing import Adjustment, PreprocessedOmic, PreprocessOptions
from omitype.preprocessing.correction.estimation import Correction
from omitype.preprocessing.correction.evidence import assess_factor
from omitype.preprocessing.correction.factors import Factor, FactorKind, iter_measured_factors, iter_recorded_factors
from omitype.preprocessing.covariates import Covariate
from omitype.preprocessing.options import resolve_columns
from omitype.preprocessing.scale_detection import PRESETS

type FitFunction = Callable[[Mapping[str, PreprocessedOmic]], PartitionFit]

# A strong factor can hide a weaker one until it is removed.
MAX_REFITS = 3


def fit_with_audit(
    cohort: Cohort, options: PreprocessOptions, prepared: Mapping[str, PreprocessedOmic], fit_partition: FitFunction
) -> PartitionFit:
    """Fit a partition of `prepared`, and refit it while a factor is found to have split the subtypes.

    Parameters
    ----------
    cohort : Cohort
        The raw omics and the clinical table.
    options : PreprocessOptions
    prepared : mapping of str to PreprocessedOmic
    fit_partition : callable
        Fits the method. Each call has a checkpoint of its own.

    Returns
    -------
    PartitionFit
        The last fit, with its `adjustments`, and a diagnostic for each factor that cannot be told from the subtypes.
    """
    batch = resolve_columns(options.batch, cohort, "batch")
    audits = {name: _OmicAudit(cohort, omic, "none" not in batch[name]) for name, omic in prepared.items()}
    fit = fit_partition(prepared)
    for _ in range(MAX_REFITS):
        # A list, since every omic must be audited.
        if not any([audits[view.name].run(view, fit.partition.labels) for view in fit.views]):  # noqa: C419
            break
        fit = fit_partition({name: audit.omic for name, audit in audits.items()})
    return replace(
        fit,
        adjustments=tuple(adjustment for audit in audits.values() for adjustment in audit.adjustments),
        diagnostics=(*fit.diagnostics, *_describe_undecidable_factors(audits)),
    )


@dataclass(eq=False)
class _OmicAudit:
    cohort: Cohort
    omic: PreprocessedOmic
    uses_columns: bool
    corrections: list[Correction] = field(default_factory=list)
    adjustments: list[Adjustment] = field(default_factory=list)
    undecidable: list[Factor] = field(default_factory=list)  # in the latest fit

    def __post_init__(self) -> None:
        self.adjustments.extend(self.omic.adjustments)

    def run(self, view: OmicView, labels: np.ndarray) -> bool:
        """Test the subtypes against each factor, and return whether `omic` was corrected for any."""
        self.undecidable, previous_count = [], len(self.corrections)
        # The likelihood of a binary omic needs its values as they are. "zscore" and "none" do only what they say.
        is_exempt = self.omic.data_type == "binary" or not PRESETS[self.omic.preset].robust
        if is_exempt or labels.min() == labels.max() or self.omic.refit is None:
            return False
        row_order = view.order.argsort()
        row_labels, scores = labels[view.sample_indices][row_order], None
        for factor in self._iter_factors(row_labels):
            scores = view.scores[row_order] if scores is None else scores
            if (evidence := assess_factor(self.omic, factor, scores, row_labels)) is None:
                continue
            if evidence.justification is None:
                self.undecidable += [] if factor.kind is FactorKind.DEPTH else [factor]
                continue
            scores = evidence.corrected_scores
            self.corrections.append(evidence.correction)
            reason = (
                f"The effect of {factor.name!r} on {self.omic.name} was estimated within subtypes and removed, since "
                f"it separated subtypes of an earlier fit and {evidence.justification}."
            )
            self.adjustments.append(Adjustment(self.omic.name, factor.name, reason))
        if len(self.corrections) == previous_count:
            return False
        self.omic, self.undecidable = self.omic.refit(self.corrections), []
        return True

    def _iter_factors(self, labels: np.ndarray) -> Iterator[Factor]:
        corrected = {adjustment.factor for adjustment in self.adjustments}
        recorded = iter_recorded_factors(self.cohort, self.omic.omic, self.uses_columns)
        return (
            factor for factor in (*recorded, *iter_measured_factors(self.omic, labels)) if factor.name not in corrected
        )


def _describe_undecidable_factors(audits: Mapping[str, _OmicAudit]) -> Iterator[Diagnostic]:
    factors = {factor.name: factor for audit in audits.values() for factor in audit.undecidable}
    for name, factor in factors.items():
        omics = [key for key, audit in audits.items() if any(other.name == name for other in audit.undecidable)]
        message = (
            f"Some subtypes coincide with {name!r} in {', '.join(omics)}. The data cannot decide whether they are "
            "biology or its effect, so nothing was removed."
        )
        if isinstance(factor.source, Covariate) and factor.source.column is not None:
            message += f" To remove it regardless, use {format_parameter('batch', name)}."
        yield Diagnostic("undecidable_confounding", "warning", message)
