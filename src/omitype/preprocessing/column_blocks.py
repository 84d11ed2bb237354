"""Evaluate steps on blocks that hold all samples and some of the features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from omitype.data import LazyMatrix
from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.preprocessing.correction.metrics import SampleMetric
from omitype.preprocessing.step import SampleStatisticStep, Step, apply_steps, select_step_features
from omitype.runtime import blockwise

# The temporary arrays of a strip of this many values stay in the processor's last-level cache.
COLUMN_STRIP_SIZE = 500_000

type BlockFunction[T] = Callable[[Any, slice], T]


@dataclass(frozen=True, eq=False)
class ColumnBlocks:
    """A matrix with the steps to apply to it, and the per-sample values that these steps need."""

    matrix: LazyMatrix
    stage: str
    is_sparse: bool = False  # if set, `matrix` wraps a whole CSR array, which is the only block
    steps: tuple[Step, ...] = ()
    covariates: np.ndarray | None = None
    statistics: dict[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def sparse_values(self) -> SparseLowRank:
        """The output of the steps for a sparse matrix."""
        return apply_steps(self.steps, SparseLowRank.from_array(self.matrix.source), self.covariates, self.statistics)

    def add_step(self, step: Step, statistic: np.ndarray | None = None) -> Self:
        """Append a step. Its sample statistic takes one pass over the matrix, unless it is given."""
        statistics = self.statistics
        if isinstance(step, SampleStatisticStep):
            statistic = self.compute_statistic(step) if statistic is None else statistic
            statistics = statistics | {len(self.steps): statistic}
        return replace(self, steps=(*self.steps, step), statistics=statistics)

    def add_steps(self, steps: Sequence[Step]) -> Self:
        """Append several steps."""
        return self.add_step(steps[0]).add_steps(steps[1:]) if steps else self

    def select_first_features(self, count: int) -> Self:
        """Return the leading features of a dense matrix. Their blocks are read without the others."""
        matrix = self.matrix.select(columns=np.arange(count))
        return replace(self, matrix=matrix, steps=select_step_features(self.steps, slice(count)))

    def compute_statistic(self, step: SampleStatisticStep) -> np.ndarray:
        """Return each sample's statistic for a step that follows `steps`."""
        source = replace(self, steps=()) if step.uses_raw_values else self
        return step.compute_statistic(source.compute_sum(partial(sum_block_features, parameters=step)))

    def compute_sum(self, function: BlockFunction[np.ndarray]) -> np.ndarray:
        """Return the sum of `function(values, feature_slice)` over the blocks."""
        if self.is_sparse:
            return function(self.sparse_values, slice(None))
        blocks = self.matrix.by_columns()
        aligned = [range(blocks.shape[1])]
        return blockwise.map_and_reduce(self._bind_steps(function), np.add, blocks, self.stage, axis=1, aligned=aligned)

    def compute_by_feature(self, function: BlockFunction[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Map `function(values, feature_slice)` over the blocks, and concatenate each of its results by feature."""
        if self.is_sparse:
            return list(function(self.sparse_values, slice(None)))
        blocks = self.matrix.by_columns()
        aligned = [range(blocks.shape[1])]
        task = partial(_map_strips, self._bind_steps(function))
        return _concatenate_features(blockwise.map_to_list(task, blocks, self.stage, axis=1, aligned=aligned))

    def _bind_steps(self, function: BlockFunction[Any]) -> Callable[[np.ndarray, range], Any]:
        return partial(_transform_and_call, function, self.steps, self.covariates, self.statistics)


def _map_strips(function: Callable[[np.ndarray, range], Any], block: np.ndarray, columns: range) -> list[np.ndarray]:
    width = max(1, COLUMN_STRIP_SIZE // len(block))
    strips = (slice(start, start + width) for start in range(0, len(columns), width))
    return _concatenate_features([function(block[:, strip], columns[strip]) for strip in strips])


def _concatenate_features(results: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(parts, axis=-1) for parts in zip(*results, strict=True)]


def _transform_and_call(
    function: BlockFunction[Any],
    steps: Sequence[Step],
    covariates: np.ndarray | None,
    statistics: dict[int, np.ndarray],
    block: np.ndarray,
    column_range: range,
) -> Any:
    columns = slice(column_range.start, column_range.stop)
    return function(apply_steps(select_step_features(steps, columns), block, covariates, statistics), columns)


def sum_block_features(values: Any, columns: slice, parameters: SampleStatisticStep | SampleMetric) -> np.ndarray:
    """Return each sample's sums over the features of one column block."""
    return parameters.select_features(columns).sum_over_features(values)
