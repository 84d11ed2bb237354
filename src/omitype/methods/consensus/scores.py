"""The scores of several omics, aligned by sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from omitype.methods.consensus.likelihoods import Likelihood


@dataclass(frozen=True, eq=False)
class MultiOmicScores:
    """A score matrix for each omic, with a row for every sample. The row of a sample that lacks the omic is zero."""

    values: Sequence[np.ndarray]
    is_observed: np.ndarray  # (n_omics, n_samples)
    likelihoods: Sequence[Likelihood]

    def __len__(self) -> int:
        return self.is_observed.shape[1]

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(self.values, self.is_observed, strict=True)

    def __getitem__(self, samples: np.ndarray | slice) -> Self:
        return type(self)([values[samples] for values in self.values], self.is_observed[:, samples], self.likelihoods)

    def truncate(self, n_dimensions: int) -> Self:
        """Keep the leading `n_dimensions` of each omic whose likelihood estimates a covariance matrix."""
        pairs = zip(self.values, self.likelihoods, strict=True)
        truncated = [values[:, :n_dimensions] if likelihood.is_gaussian else values for values, likelihood in pairs]
        return replace(self, values=[np.ascontiguousarray(values) for values in truncated])


def scale_by_sqrt_norm(scores: np.ndarray) -> np.ndarray:
    """Divide each row by the square root of its norm, which within a subtype mostly reflects purity or quality."""
    return scores / (np.vecdot(scores, scores)[:, None] ** 0.25 + np.float32(1e-20))


def extend_basis(basis: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Append orthonormal columns to `basis`, so that it also spans the columns of `axes`."""
    axes = axes / np.linalg.norm(axes, axis=0)
    new_axes, singular_values, _ = np.linalg.svd(axes - basis @ (basis.T @ axes), full_matrices=False)
    return np.hstack([basis, new_axes[:, singular_values > 1e-2].astype(basis.dtype)])


def compute_rms_norm(scores: np.ndarray, n_observed: int) -> np.float32:
    """Return the root mean square of the norms of `n_observed` rows, or 1 if all scores are zero."""
    return np.float32(np.linalg.norm(scores) / np.sqrt(max(n_observed, 1)) or 1)
