"""The interface of a preprocessing step, and the application of a sequence of steps to a block."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from omitype.decomposition.sparse_low_rank import SparseLowRank
from omitype.preprocessing.covariates import Covariate

if TYPE_CHECKING:
    from omitype.preprocessing.fit_state import FitState

# Steps run on strips of this many values, which fit the processor's cache.
STRIP_SIZE = 250_000

# The statistic of each sample, by the index of the `SampleStatisticStep` that computes it.
type SampleStatistics = Mapping[int, np.ndarray]


@dataclass(frozen=True, eq=False)
class FeatureParameters:
    """A record in which the last axis of every array runs over the features."""

    def select_features(self, indexer: np.ndarray | slice) -> Self:
        """Return the parameters of a subset of the features."""
        return self._map_arrays(lambda array: array[..., indexer])

    def cast(self, dtype: np.dtype) -> Self:
        """Return the parameters in the precision of the values, so that no strip has to convert them."""
        return self._map_arrays(lambda array: array.astype(dtype, copy=False) if array.dtype.kind == "f" else array)

    def _map_arrays(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        changes: dict[str, Any] = {}
        for member in fields(self):
            if isinstance(value := getattr(self, member.name), np.ndarray):
                changes[member.name] = function(value)
            elif isinstance(value, FeatureParameters):
                changes[member.name] = value._map_arrays(function)
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class Step(FeatureParameters, ABC):
    """A fitted step. Its output for a sample never depends on other samples."""

    changes_units: ClassVar[bool] = False  # whether the step is part of `Transform.normalize`
    is_monotone: ClassVar[bool] = False  # whether it is a finite, non-decreasing function of each value alone
    supports_sparse: ClassVar[bool] = False  # a sparse omic is fitted without the other steps

    @classmethod
    def fit(cls, state: FitState) -> Self | None:
        """Fit the step to the output of the preceding steps, or return None if the omic does not need it."""
        return None

    @abstractmethod
    def transform(self, values: np.ndarray, sample_context: Any) -> np.ndarray:
        """Transform samples × features, leaving `values` unchanged.

        `sample_context` holds each sample's covariate for a `CovariateStep`. For other steps it holds the statistic of
        the latest `SampleStatisticStep`, or is None.
        """

    def transform_sparse(self, values: SparseLowRank, sample_context: Any) -> SparseLowRank:
        """Like `transform`, for a step that sets `supports_sparse`."""
        raise TypeError(f"{type(self).__name__} does not support sparse values.")

    @abstractmethod
    def describe(self) -> str:
        """Return a clause for the notes that states what the step does, with its parameters."""


@dataclass(frozen=True, eq=False)
class SampleStatisticStep(Step):
    """A step that uses a statistic of each whole sample, such as its size factor."""

    uses_raw_values: ClassVar[bool] = False  # whether the statistic is computed before all steps

    @abstractmethod
    def sum_over_features(self, values: Any) -> np.ndarray:
        """Return sufficient statistics, with a row for each sample, that add up over blocks of features."""

    @abstractmethod
    def compute_statistic(self, sums: np.ndarray) -> np.ndarray:
        """Return each sample's statistic, given the total of `sum_over_features`."""


@dataclass(frozen=True, eq=False)
class CovariateStep(Step):
    """A step that uses a recorded property of each sample."""

    covariate: Covariate


def apply_steps(
    steps: Sequence[Step],
    raw_values: Any,
    covariates: np.ndarray | None = None,
    statistics: SampleStatistics | None = None,
) -> Any:
    """Apply steps in order.

    Parameters
    ----------
    steps : sequence of Step
    raw_values : ndarray or SparseLowRank of shape (n_samples, n_features)
    covariates : ndarray of shape (n_samples, n_covariate_steps), optional
        By default every covariate is unknown.
    statistics : mapping, optional
        Required if `raw_values` holds only some of the features.
    """
    values, statistic, covariate_columns = raw_values, None, iter(() if covariates is None else covariates.T)
    for index, step in enumerate(steps):
        if isinstance(step, SampleStatisticStep) and statistics:
            statistic = statistics[index]
        elif isinstance(step, SampleStatisticStep):
            statistic = step.compute_statistic(step.sum_over_features(raw_values if step.uses_raw_values else values))
        sample_context = statistic
        if isinstance(step, CovariateStep):
            sample_context = np.full(len(values), np.nan) if covariates is None else next(covariate_columns)
        transform = step.transform_sparse if isinstance(values, SparseLowRank) else step.transform
        values = transform(values, sample_context)
    return values


def select_step_features(steps: Sequence[Step], indexer: np.ndarray | slice) -> tuple[Step, ...]:
    """Return the steps for a subset of the features."""
    return tuple(step.select_features(indexer) for step in steps)
