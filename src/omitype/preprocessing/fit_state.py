"""What a step is fitted on: the output of the preceding steps on the fit sample."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from omitype.data import Omic
from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.exceptions import Diagnostic
from omitype.numeric.column_statistics import ColumnMoments, ColumnQuantiles
from omitype.preprocessing import block_statistics
from omitype.preprocessing.column_blocks import ColumnBlocks
from omitype.preprocessing.sample_quality import SampleFilter
from omitype.preprocessing.scale_detection import PRESETS, PreprocessingPreset
from omitype.preprocessing.step import SampleStatisticStep, Step, apply_steps
from omitype.runtime import blockwise


@dataclass(frozen=True)
class OmicSettings:
    """The parameters of `preprocess_cohort` for one omic."""

    preprocess: str
    top_features: int | None
    batch: tuple[str, ...]
    adjust: tuple[str, ...]
    standardize: bool
    variance_cap_quantile: float
    seed: int


@dataclass(eq=False)
class FitState:
    """One omic while its steps are fitted in order."""

    omic: Omic
    settings: OmicSettings
    preset_name: str
    fit_indices: np.ndarray  # the rows of `omic` that are in `blocks`
    blocks: ColumnBlocks
    raw_quantiles: ColumnQuantiles
    sample_filter: SampleFilter = field(default_factory=SampleFilter)
    covariates: np.ndarray | None = None  # for all samples of `omic`
    sentinel: float | None = None  # the raw value that stands for "not detected"
    has_mixed_units: bool = False
    is_corrected: bool = False
    notes: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    _quantiles: ColumnQuantiles | None = None
    _statistics: dict[Step, np.ndarray] = field(default_factory=dict)

    @property
    def preset(self) -> PreprocessingPreset:
        """The steps that suit the omic."""
        return PRESETS[self.preset_name]

    @property
    def is_sampled(self) -> bool:
        """Whether the fit sample lacks some samples of the omic."""
        return len(self.fit_indices) < len(self.omic.samples)

    def add_step(self, step: Step) -> None:
        """Append a fitted step, so that later steps are fitted on its output."""
        quantiles = self._quantiles if self.blocks.steps else self.raw_quantiles
        self.blocks = self.blocks.add_step(step, self._statistics.get(step))
        if step.is_monotone and quantiles is not None:  # such a step commutes with order statistics
            self._quantiles = ColumnQuantiles(quantiles.n_observed, *step.transform(np.array(quantiles[1:]), None))
        else:
            self._quantiles = None

    def add_correction(self, step: Step, covariate_values: np.ndarray | None) -> None:
        """Append a step that removes a factor, and its covariate for all samples. The quantiles stay as before it."""
        self._quantiles = self.compute_quantiles()
        if covariate_values is not None:
            previous = [] if self.covariates is None else [self.covariates]
            self.covariates = np.column_stack([*previous, covariate_values])
            self.blocks = replace(self.blocks, covariates=self.covariates[self.fit_indices])
        self.blocks, self.is_corrected = self.blocks.add_step(step), True

    def compute_statistic(self, step: SampleStatisticStep) -> np.ndarray:
        """Return the statistic of each fit sample for a candidate step. `add_step` reuses it."""
        self._statistics[step] = self.blocks.compute_statistic(step)
        return self._statistics[step]

    def store_statistic(self, step: SampleStatisticStep, statistic: np.ndarray) -> None:
        """Record a statistic that is known already, so that `add_step` saves a pass."""
        self._statistics[step] = statistic

    def compute_quantiles(self) -> ColumnQuantiles:
        """Return the quantiles of each feature after the steps so far."""
        if not self.blocks.steps:
            return self.raw_quantiles
        if self._quantiles is None:
            members = self.blocks.compute_by_feature(lambda values, _: block_statistics.compute_quantiles(values))
            self._quantiles = ColumnQuantiles(*members)
        return self._quantiles

    def compute_moments(self, all_samples: bool) -> ColumnMoments:
        """Return the moments of each feature after the steps so far, on the fit sample or on all samples."""
        if all_samples and self.is_sampled:
            return self._reduce_rows(block_statistics.compute_moments, ColumnMoments.merge)
        return ColumnMoments(
            *self.blocks.compute_by_feature(lambda values, _: block_statistics.compute_moments(values))
        )

    def compute_products(self, design: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Multiply a transposed CSR design matrix with the values of all samples, after the steps so far.

        Returns
        -------
        center : ndarray of shape (n_features,)
        products, square_products : ndarray of shape (n_design_columns, n_features)
            The products with the values minus `center`, and with their squares. A sparse omic has no `square_products`.
        """
        center = self.compute_moments(all_samples=False).mean[0]
        if self.is_sampled:
            products = self._reduce_rows(partial(_multiply_design, center=center), operator.add, design)
        else:
            (products,) = self.blocks.compute_by_feature(
                lambda values, columns: [_multiply_design(values, design, center[columns])]
            )
        return center, products[0], None if self.blocks.is_sparse else products[1]

    def _reduce_rows[T](self, function: Callable[..., T], combine: Callable[[T, T], T], *aligned: Any) -> T:
        task = partial(_transform_and_call, function, self.blocks.steps, self.blocks.is_sparse)
        rows = self.omic.matrix.by_rows(keep_sparse=self.blocks.is_sparse)
        return blockwise.map_and_reduce(task, combine, rows, self.blocks.stage, aligned=[self.covariates, *aligned])


def _transform_and_call[T](
    function: Callable[..., T],
    steps: Sequence[Step],
    is_sparse: bool,
    block: Any,
    covariates: np.ndarray | None,
    *aligned: Any,
) -> T:
    return function(apply_steps(steps, SparseLowRank.from_array(block) if is_sparse else block, covariates), *aligned)


def _multiply_design(values: Any, design: Any, center: np.ndarray) -> np.ndarray:
    if isinstance(values, SparseLowRank):
        values = values.add_offsets(-center)
        return ((design.T @ values.sparse).toarray() + (design.T @ values.left) @ values.right)[None]
    centered = np.nan_to_num(values - center.astype(values.dtype), copy=False, posinf=0, neginf=0)
    return np.stack([design.T @ centered, design.T @ np.square(centered, out=centered)])
