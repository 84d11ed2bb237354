"""The fitted steps of one omic."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.preprocessing.sample_quality import SampleFilter, count_values
from omitype.preprocessing.scale_detection import DataType
from omitype.preprocessing.standardization import Standardization
from omitype.preprocessing.step import STRIP_SIZE, SampleStatistics, Step, apply_steps, select_step_features
from omitype.preprocessing.steps.counts import CountTransform
from omitype.preprocessing.steps.imputation import LowRankImputation
from omitype.preprocessing.steps.logarithm import Logarithm
from omitype.storage.serialization import register_record


class BlockProjection(NamedTuple):
    """The projection of a block of samples.

    Attributes
    ----------
    scores : ndarray of shape (n_samples, n_components)
    squared_norms : ndarray of shape (n_samples,)
        The squared norm of each preprocessed sample, over all features.
    observed_fraction : ndarray of shape (n_samples,)
        The fraction of the model's features that each sample has; 0 for an empty or failed sample.
    """

    scores: np.ndarray
    squared_norms: np.ndarray
    observed_fraction: np.ndarray


@register_record("transform")
@dataclass(frozen=True, eq=False)
class Transform:
    """The fitted preprocessing of one omic. Its output for a sample never depends on other samples.

    Attributes
    ----------
    preset : str
        The preset that was given or detected.
    data_type : {"continuous", "counts", "binary", "ordinal", "compositional"}
    features : pandas.Index
        The columns of the input.
    steps : tuple of Step
        The steps before `standardization`.
    standardization : Standardization
    absent_feature_count : int
        The number of output features of the fitted transform that are not among `features`.
    sample_filter : SampleFilter
        Recognizes failed samples.
    is_sparse : bool
        Whether most raw values are 0, and every step keeps them sparse.
    """

    preset: str
    data_type: DataType
    features: pd.Index
    steps: tuple[Step, ...]
    standardization: Standardization
    absent_feature_count: int = 0
    sample_filter: SampleFilter = field(default_factory=SampleFilter)
    is_sparse: bool = False

    @property
    def feature_mask(self) -> np.ndarray:
        """Which of `features` are in the output."""
        return self.standardization.feature_mask

    @property
    def center(self) -> np.ndarray:
        """The mean of each of `features` after `steps`."""
        return self.standardization.center

    @property
    def scale(self) -> np.ndarray:
        """The factor that each of `features` is multiplied by after centering."""
        return self.standardization.scale

    @property
    def standard_deviation(self) -> np.ndarray:
        """The standard deviation of each of `features` in the output."""
        return self.standardization.standard_deviation

    @property
    def pseudocount(self) -> float | None:
        """The c for which the steps take about log2(x + c), or None if they take no logarithm."""
        return next((step.pseudocount for step in self.steps if isinstance(step, Logarithm | CountTransform)), None)

    def select_features(self, indexer: np.ndarray | slice) -> Self:
        """Return the transform of a subset of the features."""
        return replace(
            self,
            features=self.features[indexer],
            steps=select_step_features(self.steps, indexer),
            standardization=self.standardization.select_features(indexer),
        )

    def normalize(self, block: np.ndarray) -> np.ndarray:
        """Return dense whole samples in the units of `center`, unclipped, and with NaN for missing values."""
        values = apply_steps([step for step in self.steps if step.changes_units], block)
        return np.where(np.isfinite(values), values, np.nan)

    def apply(
        self, block: Any, covariates: np.ndarray | None = None, statistics: SampleStatistics | None = None
    ) -> np.ndarray:
        """Return the preprocessed values of a block as a dense array.

        Parameters
        ----------
        block : ndarray or scipy.sparse.csr_array of shape (n_samples, n_features)
        covariates : ndarray, optional
            The block's rows of `PreprocessedOmic.covariates`.
        statistics : mapping, optional
            The statistics of the whole samples, if the transform was reduced to a block of features.

        Returns
        -------
        ndarray of shape (n_samples, feature_mask.sum())
            Finite float32 values.
        """
        output = np.empty((block.shape[0], self.feature_mask.sum()), np.float32)
        for rows, _, values in self._iter_strips(block, covariates, statistics):
            output[rows] = np.nan_to_num(values, copy=False, posinf=0, neginf=0) if _has_missing(values) else values
        return output

    def apply_sparse(self, block: Any, covariates: np.ndarray | None = None) -> SparseLowRank:
        """Like `apply`, for complete values if `is_sparse` is set. Features outside `feature_mask` are columns of 0."""
        return apply_steps((*self.steps, self.standardization), SparseLowRank.from_array(block), covariates)

    def project(self, block: Any, basis: np.ndarray, covariates: np.ndarray | None = None) -> BlockProjection:
        """Preprocess a block of whole samples and multiply it by a basis.

        Parameters
        ----------
        block : ndarray or scipy.sparse.csr_array of shape (n_samples, n_features)
        basis : ndarray of shape (feature_mask.sum(), n_components)
        covariates : ndarray, optional
            The block's rows of `PreprocessedOmic.covariates`.

        Returns
        -------
        BlockProjection
        """
        row_count, feature_count = block.shape
        basis = np.asarray(basis, np.float32)
        counts = count_values(block) if self.is_sparse else np.empty((row_count, 2), np.int32)
        observed_fraction = np.full(row_count, len(basis) / (len(basis) + self.absent_feature_count), np.float32)
        if self.is_sparse and (counts[:, 0] == feature_count).all():
            sparse_values = self.apply_sparse(block, covariates)
            padded_basis = np.zeros((feature_count, basis.shape[1]), np.float32)
            padded_basis[self.feature_mask] = basis
            scores, squared_norms = sparse_values @ padded_basis, sparse_values.sum_squares_by_row()
        else:
            scores, squared_norms = np.empty((row_count, basis.shape[1]), np.float32), np.empty(row_count, np.float32)
            for rows, raw_values, values in self._iter_strips(block, covariates):
                counts[rows] = count_values(raw_values)
                if (counts[rows, 0] < feature_count).any():
                    observed_fraction[rows] *= np.isfinite(raw_values)[:, self.feature_mask].mean(axis=1)
                if not np.isfinite(np.vecdot(values, values, out=squared_norms[rows])).all():
                    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
                    np.vecdot(values, values, out=squared_norms[rows])
                np.matmul(values, basis, out=scores[rows])
        observed_fraction[self.sample_filter.find_failed(counts, feature_count)] = 0
        return BlockProjection(scores, squared_norms, observed_fraction)

    def _iter_strips(
        self, block: Any, covariates: np.ndarray | None, statistics: SampleStatistics | None = None
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield the rows of each strip, its dense raw values, and its float32 output, in which NaN stands for 0."""
        dtype, keeps_all = np.result_type(block.dtype, np.float32), self.feature_mask.all()
        steps = [step.cast(dtype) for step in (*self.steps, self.standardization)]
        # Imputation changes no complete strip. Given statistics are by index, so no step may be left out then.
        complete_steps = [step for step in steps if statistics or not isinstance(step, LowRankImputation)]
        row_count = max(1, STRIP_SIZE // max(block.shape[1], 1))
        for rows in (slice(start, start + row_count) for start in range(0, block.shape[0], row_count)):
            raw_values = np.asarray(block[rows] if isinstance(block, np.ndarray) else block[rows].toarray(), dtype)
            values = apply_steps(
                steps if len(complete_steps) == len(steps) or _has_missing(raw_values) else complete_steps,
                raw_values,
                None if covariates is None else covariates[rows],
                statistics and {index: statistic[rows] for index, statistic in statistics.items()},
            ).astype(np.float32, copy=False)
            yield rows, raw_values, values if keeps_all else values.compress(self.feature_mask, axis=1)


def _has_missing(values: np.ndarray) -> bool:
    return not np.isfinite(values).all()
