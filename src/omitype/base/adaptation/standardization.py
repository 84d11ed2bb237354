"""Bring an omic from another platform into a model's units, by the moments of its own cohort."""

from dataclasses import replace

import numpy as np

from omitype.base.adaptation import compatibility
from omitype.base.adaptation.adapted_omic import AdaptedOmic
from omitype.base.adaptation.proportions import Mixture, estimate_mixture
from omitype.data import Cohort
from omitype.exceptions import Diagnostic
from omitype.preprocessing import PreprocessedOmic, preprocess_cohort

MAX_SAMPLES_FOR_PROPORTIONS = 1_000


def standardize_within_cohort(frozen: AdaptedOmic) -> AdaptedOmic:
    """Preprocess the omic on its own, and give each feature the mean and the variance that the model expects."""
    name, omic = frozen.model_name, frozen.prepared.omic.select(features=frozen.prepared.transform.feature_mask)
    refitted = replace(frozen, prepared=preprocess_cohort(Cohort({name: omic}))[name], mode="cohort")
    prepared = _match_moments(refitted, Mixture(refitted.distribution.proportions, 1))
    values = prepared.select(compatibility.draw_rows(prepared, MAX_SAMPLES_FOR_PROPORTIONS)).to_array()
    mixture = estimate_mixture(values - values.mean(axis=0), refitted.noisy_distribution)
    if mixture is None:
        assumption = "This assumes about the same mix of subtypes as in the training data."
    else:
        prepared = _match_moments(refitted, mixture)
        assumption = "Its clusters show another mix of subtypes than the training data's, which was corrected for."
    message = f"{omic.origin} was standardized within the cohort, so each label depends on the other samples."
    diagnostic = Diagnostic("depends_on_cohort", "warning", f"{message} {assumption}")
    return replace(refitted, prepared=prepared, diagnostics=(*frozen.diagnostics, diagnostic))


def _match_moments(omic: AdaptedOmic, mixture: Mixture) -> PreprocessedOmic:
    prepared, distribution, step = omic.prepared, omic.distribution, omic.prepared.transform.standardization
    center, scale, deviation = (np.array(values) for values in (step.center, step.scale, step.standard_deviation))
    mask, target = step.feature_mask, np.sqrt(distribution.compute_variances(mixture.proportions))
    scale[mask] *= target / deviation[mask]
    center[mask] -= mixture.amplitude * mixture.proportions @ distribution.means / scale[mask]
    deviation[mask] = target
    step = replace(step, center=center, scale=scale, standard_deviation=deviation)
    return replace(prepared, transform=replace(prepared.transform, standardization=step))
