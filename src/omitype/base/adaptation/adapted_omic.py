"""An omic of a new cohort in the units of a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from omitype.base.adaptation import single_sample
from omitype.base.discriminant import SubtypeDistribution
from omitype.base.fitted_omic import FittedOmic
from omitype.base.outliers import OutlierDetector
from omitype.exceptions import Diagnostic
from omitype.preprocessing import PreprocessedOmic
from omitype.preprocessing.scale_detection import DISCRETE_DATA_TYPES

type Mode = Literal["frozen", "cohort", "single_sample"]

# Another platform adds noise. For a single sample, each feature's platform effect is noise too.
NOISE_FACTORS: dict[Mode, float] = {"frozen": 1.0, "cohort": 2.0, "single_sample": 4.0}


@dataclass(frozen=True, eq=False)
class AdaptedOmic:
    """An omic of a new cohort, preprocessed into the units of one omic of a model."""

    prepared: PreprocessedOmic  # its name is the model's
    fitted: FittedOmic
    model_distribution: SubtypeDistribution
    mode: Mode = "frozen"
    diagnostics: tuple[Diagnostic, ...] = ()
    is_other_platform: bool = False

    @property
    def model_name(self) -> str:
        """The name of the omic in the model."""
        return self.prepared.name

    @cached_property
    def indices(self) -> np.ndarray:
        """The index of each feature among the model's."""
        return self.fitted.transform.features[self.fitted.transform.feature_mask].get_indexer(self.prepared.features)

    @cached_property
    def distribution(self) -> SubtypeDistribution:
        """The distribution of the omic's features in the training data."""
        return self.model_distribution.select_features(self.indices)

    @property
    def noisy_distribution(self) -> SubtypeDistribution:
        """The distribution with the noise that `mode` has."""
        return self.distribution.scale_noise(NOISE_FACTORS[self.mode])

    @property
    def coverage(self) -> float:
        """The fraction of the model's features that the omic has."""
        return len(self.indices) / len(self.fitted.basis)

    @property
    def supports_single_samples(self) -> bool:
        """Whether a sample's profile across the features can classify it."""
        is_continuous = self.prepared.data_type not in DISCRETE_DATA_TYPES and not self.prepared.transform.is_sparse
        return is_continuous and len(self.indices) >= single_sample.MIN_FEATURES

    def restrict_basis(self, basis: np.ndarray) -> np.ndarray:
        """Return the weights of the omic's features that estimate the scores on one of the model's bases."""
        distribution = self.model_distribution.scale_noise(NOISE_FACTORS["cohort"] if self.mode == "cohort" else 1)
        return distribution.restrict_basis(basis, self.indices)

    def bind_weights(self, weights: np.ndarray) -> FittedOmic:
        """Return the projection whose classifier scores have these weights, with outlier radii for these features."""
        transform, detector = replace(self.prepared.transform, absent_feature_count=0), self.fitted.outlier_detector
        if self.coverage == 1:
            basis = self.fitted.basis[self.indices]
            return FittedOmic(transform, basis, detector, None if np.array_equal(weights, basis) else weights)
        variance_fraction = (
            self.distribution.compute_variances().sum() / self.model_distribution.compute_variances().sum()
        )
        # A squared distance over fewer features varies more.
        radii = detector.thresholds[1] * variance_fraction * (1 + 4 * np.sqrt(2 / len(self.indices)))
        basis = np.linalg.qr(self.distribution.means.T).Q
        detector = OutlierDetector(self.distribution.means @ basis, np.stack([radii, radii]))
        return FittedOmic(transform, basis, detector, weights)
