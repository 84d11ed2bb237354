"""An omic with its fitted transform, evaluated lazily in blocks."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd

from omitype.data import Cohort, LazyMatrix, Omic
from omitype.decomposition import svd
from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_count, format_examples
from omitype.preprocessing.adjustment import Adjustment
from omitype.preprocessing.block_statistics import compute_group_sums
from omitype.preprocessing.column_blocks import BlockFunction, ColumnBlocks
from omitype.preprocessing.correction.steps import MetricCorrection
from omitype.preprocessing.sample_quality import count_values
from omitype.preprocessing.sampling import MAX_FULL_FIT_SAMPLES, draw_fit_sample
from omitype.preprocessing.scale_detection import PRESETS, DataType
from omitype.preprocessing.step import CovariateStep
from omitype.preprocessing.steps.imputation import LowRankImputation
from omitype.preprocessing.transform import Transform
from omitype.runtime import blockwise

if TYPE_CHECKING:
    from omitype.preprocessing.correction.estimation import Correction


@dataclass(frozen=True, eq=False)
class PreprocessedOmic:
    """An omic as methods see it: centered, finite float32 values, computed on demand.

    Attributes
    ----------
    name : str
    omic : Omic
        The raw values, reduced to the transform's features and to the samples that have values.
    transform : Transform
    covariates : ndarray of shape (n_samples, n_covariates) or None
        The recorded values that the transform corrects for.
    notes : tuple of str
        What was done, as sentences.
    diagnostics : tuple of Diagnostic
        What must be checked before a result is trusted.
    adjustments : tuple of Adjustment
        The columns that were removed on request.
    floor : float or None
        The raw value of an undetected feature, if many features have one.
    """

    name: str
    omic: Omic
    transform: Transform
    covariates: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    floor: float | None = None
    # Fits the omic again with these corrections appended. It is None if the transform was fitted elsewhere.
    refit: Callable[[Sequence[Correction]], PreprocessedOmic] | None = None
    # The fit sample and its rows of `omic`. They are None if the transform was fitted elsewhere.
    fit_blocks: ColumnBlocks | None = None
    fit_indices: np.ndarray | None = None

    @property
    def samples(self) -> pd.Index:
        """The ids of the rows."""
        return self.omic.samples

    @property
    def features(self) -> pd.Index:
        """The ids of the columns."""
        return self.omic.features[self.transform.feature_mask]

    @property
    def symbols(self) -> pd.Index | None:
        """The gene symbol of each of `features`, if the input gives one."""
        return None if self.omic.symbols is None else self.omic.symbols[self.transform.feature_mask]

    @property
    def preset(self) -> str:
        """The preset that was given or detected."""
        return self.transform.preset

    @property
    def data_type(self) -> DataType:
        """One of "continuous", "counts", "binary", "ordinal" and "compositional"."""
        return self.transform.data_type

    @property
    def standard_deviations(self) -> np.ndarray:
        """The standard deviation of each of `features` after preprocessing."""
        return self.transform.standard_deviation[self.transform.feature_mask]

    @property
    def fits_gram_matrix(self) -> bool:
        """Whether the samples are few enough for a matrix of all inner products."""
        return len(self.samples) <= MAX_FULL_FIT_SAMPLES

    @property
    def is_imputed(self) -> bool:
        """Whether the transform estimates missing values from each sample's observed ones."""
        return any(isinstance(step, LowRankImputation) for step in self.transform.steps)

    @property
    def is_corrected(self) -> bool:
        """Whether the transform removes the effect of a recorded or an inferred factor."""
        return any(isinstance(step, CovariateStep | MetricCorrection) for step in self.transform.steps)

    def select(self, rows: np.ndarray) -> Self:
        """Return a subset of the samples, given as a mask or as increasing indices. Nothing is read."""
        covariates = None if self.covariates is None else self.covariates[rows]
        return replace(self, omic=self.omic.select(rows), covariates=covariates, fit_blocks=None, fit_indices=None)

    def by_rows(self) -> da.Array:
        """Return the values as a Dask array whose blocks each hold every feature."""
        raw_blocks = self._get_raw_matrix().by_rows()
        apply = dask.delayed(self.transform.apply, traverse=False)
        feature_count = int(self.transform.feature_mask.sum())
        blocks = []
        for raw_block, rows in _iter_blocks(raw_blocks, axis=0):
            task = apply(raw_block, None if self.covariates is None else self.covariates[rows])
            blocks.append(_wrap_task(task, (rows.stop - rows.start, feature_count)))
        return da.concatenate(blocks)

    def by_columns(self) -> da.Array:
        """Return the values as a Dask array whose blocks each hold every sample."""
        if self.fits_gram_matrix and self.fit_blocks:
            return self._transform_columns(self.fit_blocks)
        blocks = ColumnBlocks(self.omic.matrix, f"Normalizing {self.name}", covariates=self.covariates)
        return self._transform_columns(blocks.add_steps(self.transform.steps))

    def to_array(self) -> np.ndarray:
        """Return the values as a dense array of shape (n_samples, n_features)."""
        return blockwise.map_and_concatenate(np.asarray, self.by_rows(), f"Loading {self.name}")

    def compute_gram_matrix(self) -> np.ndarray:
        """Return the inner products of all pairs of samples."""
        return svd.compute_gram_matrix(self.by_columns(), f"Comparing samples in {self.name}")

    def compute_components(
        self, rank: int = 50, seed: int = 0, gram: np.ndarray | None = None
    ) -> svd.PrincipalComponents:
        """Return the leading principal components.

        Parameters
        ----------
        rank : int
            The number of components. A matrix of lower rank gives fewer.
        seed : int
        gram : ndarray of shape (n_samples, n_samples), optional
            The result of `compute_gram_matrix`, which saves a pass.
        """
        stage = f"Projecting {self.name}"
        if self.fit_blocks is None or self.fit_indices is None:
            fit_sample = draw_fit_sample(self.name, self.omic, seed)
            covariates = None if self.covariates is None else self.covariates[fit_sample.indices]
            is_sparse = fit_sample.is_sparse and self.transform.is_sparse
            blocks = ColumnBlocks(fit_sample.matrix, stage, is_sparse, covariates=covariates)
            blocks = blocks.add_steps(self.transform.steps)
            return replace(self, fit_blocks=blocks, fit_indices=fit_sample.indices).compute_components(rank, seed, gram)
        start_vectors = svd.draw_start_vectors(self.samples[self.fit_indices].argsort(), rank, seed)
        if self.fit_blocks.is_sparse and gram is None and len(self.samples) > svd.MAX_EXACT_ORDER:
            sample = self.transform.standardization.transform_sparse(self.fit_blocks.sparse_values, None)
            source = svd.RowSource(
                self._get_raw_matrix().by_rows(keep_sparse=True), self.transform.apply_sparse, self.covariates
            )
            components = svd.compute_randomized_svd(source, sample, rank, start_vectors, stage)
            return replace(components, basis=components.basis[self.transform.feature_mask])
        if gram is not None:
            return svd.decompose_gram_matrix(gram, self.by_columns(), rank, start_vectors, stage)
        if self.fits_gram_matrix:
            return svd.decompose_columns(self.by_columns(), rank, start_vectors, stage)
        source = svd.RowSource(self.omic.matrix.by_rows(), self.transform.apply, self.covariates, len(self.features))
        return svd.compute_randomized_svd(source, self._transform_columns(self.fit_blocks), rank, start_vectors, stage)

    def compute_group_sums(self, codes: np.ndarray, group_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Sum the values by group in one pass.

        Parameters
        ----------
        codes : ndarray of shape (n_samples,)
            Each sample's group, or -1 to ignore the sample.
        group_count : int

        Returns
        -------
        sums : ndarray of shape (group_count, n_features)
        sums_of_squares : ndarray of shape (n_features,)
            Over the samples of all groups.
        """
        stage, sum_groups = f"Summing groups in {self.name}", partial(compute_group_sums, group_count=group_count)
        if self.transform.is_sparse:
            task = partial(_sum_sparse_groups, transform=self.transform, group_count=group_count)
            rows = self._get_raw_matrix().by_rows(keep_sparse=True)
            sums = blockwise.map_and_reduce(task, operator.add, rows, stage, aligned=[self.covariates, codes])
        elif self.fits_gram_matrix:
            sums = np.hstack(blockwise.map_to_list(partial(sum_groups, codes=codes), self.by_columns(), stage, axis=1))
        else:
            sums = blockwise.map_and_reduce(sum_groups, operator.add, self.by_rows(), stage, aligned=[codes])
        return sums[:-1], sums[-1]

    def freeze(self, components: svd.PrincipalComponents) -> Transform:
        """Return the transform to save in a model, which completes incomplete samples from the principal components."""
        if self.is_imputed or self.transform.is_sparse or not PRESETS[self.preset].winsorize:
            return self.transform
        imputation = LowRankImputation.from_components(components, self.transform.standardization)
        return replace(self.transform, steps=(*self.transform.steps, imputation))

    def sum_raw_values(self, function: BlockFunction[np.ndarray]) -> np.ndarray:
        """Return each sample's sum of `function(raw_values, feature_slice)` over blocks of the features."""
        stage, is_sparse = f"Auditing {self.name}", self.transform.is_sparse
        if self.fits_gram_matrix and not is_sparse:
            return ColumnBlocks(self._get_raw_matrix(), stage).compute_sum(function)
        return blockwise.map_and_concatenate(
            lambda block: function(SparseLowRank.from_array(block) if is_sparse else block, slice(None)),
            self._get_raw_matrix().by_rows(keep_sparse=is_sparse),
            stage,
        )

    def read_raw_values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the raw values at distinct indices of `samples` and of `features`, in the order given."""
        raw_columns = np.flatnonzero(self.transform.feature_mask)[columns]
        matrix = self._get_raw_matrix().select(np.sort(rows), np.sort(raw_columns))
        values = blockwise.map_and_concatenate(np.asarray, matrix.by_rows(), f"Reading {self.name}")
        return values[np.ix_(rows.argsort().argsort(), columns.argsort().argsort())]

    def _get_raw_matrix(self) -> LazyMatrix:
        """Return the raw values, from memory if the fit sample holds them all."""
        return self.fit_blocks.matrix if self.fits_gram_matrix and self.fit_blocks else self.omic.matrix

    def _transform_columns(self, source: ColumnBlocks) -> da.Array:
        raw_blocks, blocks = source.matrix.by_columns(), []
        for raw_block, columns in _iter_blocks(raw_blocks, axis=1):
            transform = self.transform.select_features(columns)
            if feature_count := int(transform.feature_mask.sum()):
                apply = partial(transform.apply, covariates=source.covariates, statistics=source.statistics)
                blocks.append(_wrap_task(dask.delayed(apply)(raw_block), (len(raw_blocks), feature_count)))
        return da.concatenate(blocks, axis=1)


def apply_fitted_transform(name: str, omic: Omic, transform: Transform, cohort: Cohort) -> PreprocessedOmic:
    """Bind a fitted transform to an omic, without reading its values.

    Parameters
    ----------
    name : str
    omic : Omic
        It may have any subset of the transform's features, in any order.
    transform : Transform
    cohort : Cohort
        Supplies the clinical columns that the transform corrects for.

    Returns
    -------
    PreprocessedOmic
        Its `transform` is the one that fits the columns of its `omic`.
    """
    if not omic.features.equals(transform.features):
        indices = transform.features.get_indexer(omic.features)
        if not (present_count := int(transform.feature_mask[indices[indices >= 0]].sum())):
            examples = format_examples(transform.features[transform.feature_mask])
            raise InputError(f"{omic.origin}: it has none of the model's features ({examples}).")
        absent_count = transform.absent_feature_count + int(transform.feature_mask.sum()) - present_count
        omic = omic.select(features=indices >= 0)
        transform = replace(transform.select_features(indices[indices >= 0]), absent_feature_count=absent_count)
    columns, notes = [], []
    for covariate in (step.covariate for step in transform.steps if isinstance(step, CovariateStep)):
        columns.append(covariate.encode(cohort, omic))
        if unknown_count := int(np.isnan(columns[-1]).sum()):
            notes.append(
                f"{omic.origin}: the model cannot correct {format_count(unknown_count, 'sample')} "
                f"for {covariate.name!r}, whose value is missing or new."
            )
    return PreprocessedOmic(name, omic, transform, np.column_stack(columns) if columns else None, tuple(notes))


def _sum_sparse_groups(
    block: Any, covariates: np.ndarray | None, codes: np.ndarray, transform: Transform, group_count: int
) -> np.ndarray:
    if (count_values(block)[:, 0] < block.shape[1]).any():
        return compute_group_sums(transform.apply(block, covariates), codes, group_count)
    return compute_group_sums(transform.apply_sparse(block, covariates), codes, group_count)[:, transform.feature_mask]


def _iter_blocks(array: da.Array, axis: int) -> zip[tuple[Any, slice]]:
    slices = (slice(*bounds) for bounds in pairwise(accumulate(array.chunks[axis], initial=0)))
    return zip(array.to_delayed().ravel(), slices, strict=True)


def _wrap_task(task: object, shape: tuple[int, int]) -> da.Array:
    return da.from_delayed(task, shape, meta=np.empty((0, 0), np.float32))
