"""A fitted model: all that is needed to label new samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from omitype.base.adaptation.adapted_omic import NOISE_FACTORS, AdaptedOmic, Mode
from omitype.base.adaptation.evidence import EvidenceCombiner, EvidenceProjector, build_projector, merge_scores
from omitype.base.adaptation.omic_matching import align_features, match_omics
from omitype.base.adaptation.policy import adapt_omic
from omitype.base.discovery import SurvivalCounts
from omitype.base.discriminant import SubtypeDistribution
from omitype.base.embedding import JointEmbedding
from omitype.base.fitted_omic import FittedOmic
from omitype.base.labeling import freeze_omics
from omitype.base.memory import estimate_labeling_memory
from omitype.base.partition import Classifier, PartitionFit
from omitype.base.result_builder import build_table, diagnose_empty_samples
from omitype.base.streaming import EMPTY, LOW_COVERAGE, UNLIKE_SUBTYPES, BoundOmic, ScoreStream, compute_stream
from omitype.data import Cohort, Omic
from omitype.data.sample_ids import are_positional_features
from omitype.decomposition.svd import PrincipalComponents
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_count, format_examples
from omitype.preprocessing import apply_fitted_transform
from omitype.runtime import memory_budget
from omitype.storage.serialization import register_record

MIN_OBSERVED_FRACTION = 0.5
# Classifying this many samples serially takes less time than importing dask-ml.
MAX_SINGLE_BLOCK_SAMPLES = 10_000
SIMULATED_SAMPLE_COUNT = 2_000
# An omic with at least this fraction of the model's features is never refused.
MIN_COVERAGE = 0.8
# A balanced accuracy that is less than this fraction of the way from chance to 1 is of no use.
MIN_ADJUSTED_ACCURACY = 0.25


class Adaptation(NamedTuple):
    """The omics of a cohort in a model's units, by the cohort's names."""

    omics: Mapping[str, AdaptedOmic]
    expected_accuracy: float | None  # None if a clustering's model has all of its features, which define the labels
    diagnostics: tuple[Diagnostic, ...]

    @property
    def mode(self) -> Mode:
        """The least accurate mode among the omics."""
        return max((omic.mode for omic in self.omics.values()), key=NOISE_FACTORS.__getitem__)


@dataclass(frozen=True, eq=False)
class Prediction:
    """The subtypes of new samples.

    Attributes
    ----------
    table : pandas.DataFrame of shape (n_samples, 3)
        Each sample's ``subtype``, ``confidence`` and ``outlier`` mark.
    diagnostics : tuple of Diagnostic
        What must be checked before the subtypes are trusted.
    adaptation : Adaptation
        Its ``mode`` is ``"frozen"``, ``"cohort"`` or ``"single_sample"``, and its ``expected_accuracy`` is that of
        samples that have all of the cohort's omics.
    """

    table: pd.DataFrame
    diagnostics: tuple[Diagnostic, ...]
    adaptation: Adaptation

    @property
    def notes(self) -> tuple[str, ...]:
        """The messages of `diagnostics`."""
        return tuple(diagnostic.message for diagnostic in self.diagnostics)


@register_record("predictor")
@dataclass(frozen=True, eq=False)
class Predictor:
    """The frozen omics, the classifier and the joint embedding of a fit."""

    omics: Mapping[str, FittedOmic]
    classifier: Classifier
    numbers: np.ndarray  # the subtype of each of the classifier's labels; 0 for one that no sample has
    embedding: JointEmbedding
    names: Sequence[str] = ()  # of the subtypes, if they are named
    unnamed_feature_counts: Mapping[str, int] = field(default_factory=dict)  # of the omics that were bare arrays
    distributions: Mapping[str, SubtypeDistribution] = field(default_factory=dict)  # empty in model format 1
    survival_counts: SurvivalCounts | None = None
    cross_validated_accuracy: float | None = None  # set if the model was trained on given labels

    @classmethod
    def fit(cls, cohort: Cohort, fit: PartitionFit, numbers: np.ndarray, names: Sequence[str]) -> Self:
        """Freeze a partition of `cohort`, or of a sample of it."""
        assert fit.partition.classifier is not None
        codes, subtype_count = numbers[fit.partition.labels] - 1, int(numbers.max())
        distributions = {
            view.name: SubtypeDistribution.from_components(
                PrincipalComponents(view.components.basis, view.scores, view.squared_norms),
                view.prepared.standard_deviations**2,
                codes[view.sample_indices],
                subtype_count,
            )
            for view in fit.views
        }
        return cls(
            freeze_omics(fit, numbers),
            fit.partition.classifier,
            numbers,
            JointEmbedding.fit({view.name: (view.sample_indices, view.scores) for view in fit.views}),
            names,
            count_unnamed_features(cohort),
            distributions,
            SurvivalCounts.from_clinical(cohort.clinical, pd.Series(codes, fit.samples), subtype_count),
        )

    @property
    def features(self) -> dict[str, pd.Index]:
        """The features of each omic."""
        return {name: omic.transform.features for name, omic in self.omics.items()}

    @property
    def subtypes(self) -> pd.Index:
        """The names or the numbers of the subtypes, in order."""
        return pd.Index(self.names or range(1, self.numbers.max() + 1), name="subtype")

    @property
    def proportions(self) -> np.ndarray:
        """The fraction of the training samples in each subtype."""
        sizes = np.max([self.get_distribution(name).sizes for name in self.omics], axis=0)
        return sizes / sizes.sum()

    def get_distribution(self, name: str) -> SubtypeDistribution:
        """Return the Gaussian model of an omic, or reconstruct it if the model has none."""
        if name in self.distributions:
            return self.distributions[name]
        omic = self.omics[name]
        variances = omic.transform.standard_deviation[omic.transform.feature_mask] ** 2
        return SubtypeDistribution.from_centers(omic.outlier_detector.centers, omic.basis, variances)

    def predict(self, cohort: Cohort, rescale: bool = False) -> Prediction:
        """Label a cohort."""
        return self._label_samples(cohort, self.adapt(cohort, rescale))

    def predict_training_cohort(self, cohort: Cohort) -> Prediction:
        """Label the cohort that the model was trained on, whose omics need neither matching nor checks."""
        omics = {
            name: AdaptedOmic(
                apply_fitted_transform(name, cohort[name], omic.transform, cohort), omic, self.get_distribution(name)
            )
            for name, omic in self.omics.items()
        }
        return self._label_samples(cohort, Adaptation(omics, self.cross_validated_accuracy, ()))

    def _label_samples(self, cohort: Cohort, adaptation: Adaptation) -> Prediction:
        memory_budget.require_memory(estimate_labeling_memory(cohort), f"Labeling {len(cohort.samples):,} samples")
        numbers = np.arange(1, self.numbers.max() + 1)
        projectors, combiner = self._build_classifier(adaptation.omics)
        stream = _build_stream(projectors, adaptation, cohort.samples)
        (assignments,) = compute_stream([stream.assign(combiner, numbers > 0)], "Labeling samples")
        diagnostics = [*adaptation.diagnostics, *_diagnose_assignments(assignments, cohort.samples, adaptation)]
        return Prediction(build_table(assignments, cohort.samples, numbers, self.names), tuple(diagnostics), adaptation)

    def predict_proba(self, cohort: Cohort, rescale: bool = False) -> tuple[pd.DataFrame, Sequence[Diagnostic]]:
        """Return each sample's probability of each subtype, or NaN for an empty sample."""
        memory_budget.require_memory(12 * len(self.numbers) * len(cohort.samples), "Computing probabilities")
        adaptation = self.adapt(cohort, rescale)
        projectors, combiner = self._build_classifier(adaptation.omics)
        stream = _build_stream(projectors, adaptation, cohort.samples)
        probabilities, status = compute_stream([stream.predict_proba(combiner), stream.status], "Labeling samples")
        probabilities = probabilities.astype(np.float32)
        probabilities /= np.where(status < EMPTY, np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-30), np.nan)
        return pd.DataFrame(probabilities, cohort.samples, self.subtypes, copy=False), adaptation.diagnostics

    def transform(self, cohort: Cohort, rescale: bool = False) -> tuple[pd.DataFrame, Sequence[Diagnostic]]:
        """Return each sample's coordinates in the joint embedding, or NaN for an empty sample."""
        width = self.embedding.n_components
        memory_budget.require_memory(8 * width * len(cohort.samples), f"Embedding {len(cohort.samples):,} samples")
        adaptation = self.adapt(cohort, rescale)
        fitted = {
            name: omic.bind_weights(omic.restrict_basis(omic.fitted.basis)) for name, omic in adaptation.omics.items()
        }
        stream = _build_stream(fitted, adaptation, cohort.samples)
        embed = partial(
            _embed_scores, self.embedding, {name: omic.model_name for name, omic in adaptation.omics.items()}
        )
        (coordinates,) = compute_stream([stream.map_scores(embed, width)], "Embedding samples")
        columns = [f"PC{index + 1}" for index in range(width)]
        return pd.DataFrame(coordinates, cohort.samples, columns, copy=False), adaptation.diagnostics

    def adapt(self, cohort: Cohort, rescale: bool = False) -> Adaptation:
        """Bring a cohort into the model's units. Raise `InputError` if its features are too few to be of use."""
        used_features = {
            name: omic.transform.features[omic.transform.feature_mask] for name, omic in self.omics.items()
        }
        matches, diagnostics = match_omics(cohort, used_features)
        omics = {}
        for name, (model_name, omic) in matches.items():
            self._check_feature_count(model_name, omic)
            fitted = self.omics[model_name]
            omic, spelling_diagnostics = align_features(omic, fitted.transform.features)
            omics[name] = adapt_omic(model_name, omic, fitted, self.get_distribution(model_name), cohort, rescale)
            diagnostics += [*spelling_diagnostics, *omics[name].diagnostics]
        is_degraded = any(omic.coverage < 1 or omic.mode != "frozen" for omic in omics.values())
        if not is_degraded and len({omic.model_name for omic in omics.values()}) == len(self.omics):
            return Adaptation(omics, self.cross_validated_accuracy, tuple(diagnostics))
        accuracy = self._estimate_accuracy(omics)
        if is_degraded:
            message = f"The expected accuracy from these features is {accuracy:.0%}, if the disease is the model's."
            diagnostics.append(Diagnostic("expected_accuracy", "info", message))
        return Adaptation(omics, accuracy, tuple(diagnostics))

    def _estimate_accuracy(self, omics: Mapping[str, AdaptedOmic]) -> float:
        """Classify samples that are simulated from the subtypes' distributions."""
        # Of several files of one omic, a sample is in only one.
        names = {omic.model_name: name for name, omic in sorted(omics.items(), key=lambda item: -item[1].coverage)}
        projectors, combiner = self._build_classifier({name: omics[name] for name in names.values()})
        rng, subtype_count = np.random.default_rng(0), len(self.subtypes)
        codes = np.arange(SIMULATED_SAMPLE_COUNT) % subtype_count
        evidence = {
            name: projector.simulate_evidence(codes, NOISE_FACTORS[omics[name].mode], rng)
            for name, projector in projectors.items()
        }
        recalls = np.bincount(codes, combiner.predict_proba(evidence).argmax(axis=1) == codes) / np.bincount(codes)
        chance_accuracy, best_omic = 1 / subtype_count, max(omics.values(), key=lambda omic: omic.coverage)
        if best_omic.coverage < MIN_COVERAGE and recalls.mean() < chance_accuracy + MIN_ADJUSTED_ACCURACY * (
            1 - chance_accuracy
        ):
            origin, transform = best_omic.prepared.omic.origin, best_omic.fitted.transform
            features = transform.features[transform.feature_mask]
            raise InputError(
                f"{origin} has {len(best_omic.indices):,} of the {len(features):,} features of the model's "
                f"{best_omic.model_name!r}. Their expected balanced accuracy is {recalls.mean():.0%}, and chance gives "
                f"{chance_accuracy:.0%}. Supply more features, such as "
                f"{format_examples(features.delete(best_omic.indices))}.",
                path=origin,
            )
        return min(float(recalls @ self.proportions), self.cross_validated_accuracy or 1)

    def _build_classifier(
        self, omics: Mapping[str, AdaptedOmic]
    ) -> tuple[dict[str, EvidenceProjector], EvidenceCombiner]:
        projectors = {name: build_projector(omic, self.classifier) for name, omic in omics.items()}
        return projectors, EvidenceCombiner(
            self.classifier,
            np.argsort(self.numbers)[-self.numbers.max() :],
            {name: omic.classifier_width for name, omic in self.omics.items()},
            {name: omic.model_name for name, omic in omics.items()},
            np.log(self.proportions.clip(1e-12)),
        )

    def _check_feature_count(self, name: str, omic: Omic) -> None:
        """Unnamed features are matched by position, which is safe only at the fitted width."""
        expected = self.unnamed_feature_counts.get(name, omic.shape[1])
        if expected != omic.shape[1] and are_positional_features(omic.features):
            raise InputError(
                f"{omic.origin}: X has {omic.shape[1]} features, but omitype is expecting {expected} features as "
                "input. An array without feature names must have the columns of the fitted one.",
                path=omic.origin,
            )


def count_unnamed_features(cohort: Cohort) -> dict[str, int]:
    """Return the width of each omic whose features have no names."""
    return {name: omic.shape[1] for name, omic in cohort.items() if are_positional_features(omic.features)}


def _build_stream(fitted: Mapping[str, FittedOmic], adaptation: Adaptation, samples: pd.Index) -> ScoreStream:
    omics = {
        name: BoundOmic(fitted[name], omic.prepared, MIN_OBSERVED_FRACTION) for name, omic in adaptation.omics.items()
    }
    stream = ScoreStream.build(fitted, omics, samples)
    if len(samples) > MAX_SINGLE_BLOCK_SAMPLES:
        return stream
    return replace(
        stream, scores=stream.scores.rechunk(-1, method="tasks"), status=stream.status.rechunk(-1, method="tasks")
    )


def _embed_scores(
    embedding: JointEmbedding, model_names: Mapping[str, str], scores: Mapping[str, np.ndarray]
) -> np.ndarray:
    widths = {name: len(loadings) for name, loadings in embedding.loadings.items()}
    return embedding.transform(merge_scores(scores, model_names, widths))


def _diagnose_assignments(assignments: np.ndarray, samples: pd.Index, adaptation: Adaptation) -> list[Diagnostic]:
    status, diagnostics = assignments["status"], diagnose_empty_samples(assignments, samples)
    if (status >= EMPTY).all():
        raise InputError("Every value of the model's features is missing. Check the input.")
    if len(indices := np.flatnonzero(status & LOW_COVERAGE)):
        message = (
            f"Over half of the values are missing in every omic of {format_count(len(indices), 'sample')} "
            f"({format_examples(samples[indices[:10]])}). They are marked as outliers."
        )
        diagnostics.append(Diagnostic("low_coverage", "warning", message))
    is_mostly_unlike = np.count_nonzero(status & UNLIKE_SUBTYPES) > np.count_nonzero(status < EMPTY) / 2
    if is_mostly_unlike and adaptation.mode != "single_sample":
        message = (
            "Most samples are unlike every subtype, and only get the nearest. "
            "Check that they are of the model's tissue, platform and scale."
        )
        diagnostics.append(Diagnostic("unlike_training_data", "warning", message))
    return diagnostics
