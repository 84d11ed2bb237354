"""The two representations of a cohort: its signal subspaces for tests, and all its components for the ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from omitype.methods.consensus.binary import build_bernoulli_likelihood
from omitype.methods.consensus.likelihoods import GaussianLikelihood, Likelihood
from omitype.methods.consensus.projection import OmicProjection
from omitype.methods.consensus.scores import MultiOmicScores, compute_rms_norm, scale_by_sqrt_norm
from omitype.methods.consensus.subspace import SignalSubspace


@dataclass(frozen=True, eq=False)
class Representation:
    """The samples and omics that take part in a fit."""

    omics: Sequence[OmicProjection]
    subspaces: Sequence[SignalSubspace]
    sample_indices: np.ndarray  # the index of each row among the samples of `omics`
    signal: MultiOmicScores  # in the signal subspaces; an outlier counts as unobserved
    components: MultiOmicScores  # all components, since subtypes reach into many that are below the noise bound
    component_scales: Sequence[float]

    @classmethod
    def from_omics(cls, omics: Sequence[OmicProjection], subspaces: Sequence[SignalSubspace]) -> Self:
        """Align the omics on the samples that are no outlier in at least one of them."""
        pairs = list(zip(omics, subspaces, strict=True))
        sample_indices = np.unique(np.concatenate([omic.sample_indices[~part.is_outlier] for omic, part in pairs]))
        is_observed = np.zeros((len(omics), len(sample_indices)), bool)
        signal, components, scales = [], [], []
        likelihoods: list[Likelihood] = []
        for (omic, subspace), omic_is_observed in zip(pairs, is_observed, strict=True):
            is_inlier = ~subspace.is_outlier
            omic_is_observed[np.searchsorted(sample_indices, omic.sample_indices[is_inlier])] = True
            scores = omic.scores[is_inlier] if omic.calls else scale_by_sqrt_norm(omic.scores[is_inlier])
            scales.append(float(compute_rms_norm(scores, len(scores))))
            signal.append(_scatter_rows(subspace.scores[is_inlier], omic_is_observed))
            components.append(_scatter_rows(scores / scales[-1], omic_is_observed))
            likelihoods.append(
                build_bernoulli_likelihood(omic.calls, omic.basis, omic.scores, scales[-1], omic.weight)
                if omic.calls
                else GaussianLikelihood(omic.weight)
            )
        signal_scores = MultiOmicScores(signal, is_observed, [GaussianLikelihood(omic.weight) for omic in omics])
        component_scores = MultiOmicScores(components, is_observed, likelihoods)
        return cls(omics, subspaces, sample_indices, signal_scores, component_scores, scales)

    def __len__(self) -> int:
        return len(self.sample_indices)

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return a subset of the samples."""
        return replace(
            self, sample_indices=self.sample_indices[rows], signal=self.signal[rows], components=self.components[rows]
        )

    @property
    def signal_maps(self) -> dict[str, np.ndarray]:
        """The matrices that take each omic's scores to `signal`."""
        return {omic.name: subspace.rotation for omic, subspace in zip(self.omics, self.subspaces, strict=True)}

    @property
    def component_maps(self) -> dict[str, np.ndarray]:
        """The matrices that take each omic's scores, scaled if it is among `scaled_omics`, to `components`."""
        pairs = zip(self.omics, self.component_scales, strict=True)
        return {omic.name: np.eye(omic.scores.shape[1], dtype=np.float32) / scale for omic, scale in pairs}

    @property
    def scaled_omics(self) -> tuple[str, ...]:
        """The omics whose `components` went through `scale_by_sqrt_norm`."""
        return tuple(omic.name for omic in self.omics if not omic.calls)

    def get_omic_rows(self, omic_index: int, rows: np.ndarray) -> np.ndarray:
        """Return the indices in one omic of those `rows` in which it is observed."""
        samples = self.sample_indices[rows[self.signal.is_observed[omic_index, rows]]]
        return np.searchsorted(self.omics[omic_index].sample_indices, samples)


def _scatter_rows(values: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    aligned = np.zeros((len(is_observed), values.shape[1]), np.float32)
    aligned[is_observed] = values
    return aligned
