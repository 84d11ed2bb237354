"""Project each omic to the evidence that it can give, and combine the evidence of all omics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from omitype.base.adaptation import compatibility, single_sample
from omitype.base.adaptation.adapted_omic import AdaptedOmic
from omitype.base.discriminant import LinearClassifier, SubtypeDistribution, compute_softmax
from omitype.base.fitted_omic import FittedOmic, ProjectedRows
from omitype.base.partition import Classifier


@dataclass(frozen=True, eq=False, kw_only=True)
class EvidenceProjector(FittedOmic):
    """Gives a sample scores for the model's classifier or, if it is on another scale, the subtypes' log-likelihoods.

    The classifier scores of `project_block` hold both side by side, with NaN in the part that does not apply.
    """

    distribution: SubtypeDistribution
    model_width: int  # the number of scores that the model's classifier takes
    offsets: np.ndarray | float = 0  # added to the scores
    off_scale: Literal["none", "detect", "all"] = "none"  # which samples get the single-sample classifier

    @property
    def classifier_width(self) -> int:
        """The number of classifier scores that `project_block` returns."""
        return self.model_width + len(self.distribution.sizes)

    def project_block(self, block: Any, covariates: np.ndarray | None) -> ProjectedRows:
        """Transform and project a dense or CSR block of raw values."""
        projected = self.project_frozen(block, covariates)
        evidence = self._arrange_evidence(projected.classifier_scores)
        if self.off_scale != "none":
            block = block if isinstance(block, np.ndarray) else block.toarray()
            rows = self.find_off_scale_samples(block, covariates, projected) | (self.off_scale == "all")
            if rows.any():
                mask = self.transform.feature_mask
                centers, units = self.transform.center[mask], 1 / self.transform.scale[mask].clip(1e-9)
                evidence[rows, : self.model_width] = np.nan
                evidence[rows, self.model_width :] = single_sample.compute_log_likelihoods(
                    block[rows][:, mask], self.distribution, centers, units
                )
                # One sample from another platform cannot be told from an outlier.
                projected.relative_distances[:, rows] = np.inf
        return projected._replace(classifier_scores=evidence)

    def project_frozen(self, block: Any, covariates: np.ndarray | None) -> ProjectedRows:
        """Project every sample with `transform`, whatever its scale."""
        fitted = FittedOmic(self.transform, self.basis, self.outlier_detector, self.classifier_basis)
        return fitted.project_block(block, covariates)

    def find_off_scale_samples(
        self, block: np.ndarray, covariates: np.ndarray | None, projected: ProjectedRows
    ) -> np.ndarray:
        """Return which samples are, each on its own evidence, on another scale than the training data."""
        distances = projected.relative_distances[self.outlier_detector.is_observed]
        if (is_far := (distances > 1).all(axis=0)).any():
            values = self.transform.apply(block[is_far], None if covariates is None else covariates[is_far])
            is_far[is_far] = compatibility.is_far_from_model(values, self.distribution)
        variances = self.transform.standard_deviation[self.transform.feature_mask] ** 2
        return is_far | compatibility.is_flat(projected, variances, self.distribution.min_relative_norm)

    def simulate_evidence(self, codes: np.ndarray, noise_factor: float, rng: np.random.Generator) -> np.ndarray:
        """Draw the classifier scores of samples of the subtypes `codes`."""
        basis = self.basis if self.classifier_basis is None else self.classifier_basis
        return self._arrange_evidence(self.distribution.scale_noise(noise_factor).simulate_scores(basis, codes, rng))

    def _arrange_evidence(self, scores: np.ndarray) -> np.ndarray:
        evidence = np.full((len(scores), self.classifier_width), np.nan, np.float32)
        evidence[:, : self.model_width] = scores + self.offsets
        return evidence


@dataclass(frozen=True, eq=False)
class EvidenceCombiner:
    """Multiplies the probabilities of a model's classifier by the likelihoods from the omics that it cannot take."""

    classifier: Classifier
    labels: np.ndarray  # the classifier's label of each subtype
    model_widths: Mapping[str, int]
    model_names: Mapping[str, str]  # by the cohort's name of each omic
    log_priors: np.ndarray

    def predict_proba(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return samples × subtypes from the output of `EvidenceProjector`."""
        subtype_count = len(self.labels)
        model_scores = {name: values[:, :-subtype_count] for name, values in scores.items()}
        log_likelihoods = np.array([values[:, -subtype_count:] for values in scores.values()])
        has_scores = np.any([~np.isnan(values[:, 0]) for values in model_scores.values()], axis=0)
        probabilities = np.zeros((len(has_scores), subtype_count), np.float32)
        if has_scores.any():
            merged = merge_scores(model_scores, self.model_names, self.model_widths)
            probabilities = self.classifier.predict_proba(merged)[:, self.labels]
        if (rows := ~np.isnan(log_likelihoods[..., 0]).all(axis=0)).any():
            log_priors = np.where(has_scores[rows, None], np.log(probabilities[rows] + 1e-4), self.log_priors)
            probabilities[rows] = compute_softmax(log_priors + np.nansum(log_likelihoods[:, rows], axis=0))
        return probabilities


def merge_scores(
    scores: Mapping[str, np.ndarray], model_names: Mapping[str, str], model_widths: Mapping[str, int]
) -> dict[str, np.ndarray]:
    """Key the scores by the model's omics, with NaN where a sample lacks one."""
    merged: dict[str, np.ndarray] = {}
    for name, values in scores.items():
        key = model_names[name]
        merged[key] = np.where(np.isnan(values), merged[key], values) if key in merged else values
    sample_count = len(values)
    return {
        key: merged[key] if key in merged else np.full((sample_count, width), np.nan, np.float32)
        for key, width in model_widths.items()
    }


def build_projector(omic: AdaptedOmic, classifier: Classifier | None = None) -> EvidenceProjector:
    """Return the projection of an omic's features onto the scores that the model's classifier takes."""
    fitted = omic.fitted
    offsets: np.ndarray | float = 0
    weights = omic.restrict_basis(fitted.basis if fitted.classifier_basis is None else fitted.classifier_basis)
    if omic.mode == "cohort" and isinstance(classifier, LinearClassifier):
        # A discriminant allows for the platform's noise, and does not assume the training cohort's priors.
        discriminant = omic.noisy_distribution.build_discriminant()
        weights = (weights + discriminant.weights) / 2
        offsets = (discriminant.intercepts - classifier.intercepts[omic.model_name]) / 2
    is_checked = omic.mode != "cohort" and omic.supports_single_samples
    is_forced = omic.mode == "single_sample" and omic.is_other_platform
    return EvidenceProjector(
        **vars(omic.bind_weights(weights)),
        distribution=omic.distribution,
        model_width=fitted.classifier_width,
        offsets=offsets,
        off_scale="all" if is_forced else "detect" if is_checked else "none",
    )
