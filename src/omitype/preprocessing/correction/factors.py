"""The factors that an omic is corrected for or audited against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from omitype.clinical.variables import (
    is_label_column,
    is_outcome_column,
    is_sex_column,
    is_technical_column,
    mask_missing_codes,
)
from omitype.data import Cohort, Omic
from omitype.exceptions import InputError
from omitype.numeric.kmeans import run_kmeans
from omitype.options import format_parameter
from omitype.preprocessing.column_blocks import sum_block_features
from omitype.preprocessing.correction.metrics import (
    DETECTED_FEATURES,
    LIBRARY_SIZE,
    DepthMetric,
    MissingPattern,
    SampleMetric,
)
from omitype.preprocessing.covariates import Covariate, factorize_levels, read_column
from omitype.runtime import blockwise

if TYPE_CHECKING:
    from omitype.preprocessing.preprocessed_omic import PreprocessedOmic

# Centering a smaller level would erase its samples' own signal.
MIN_LEVEL_SIZE = 3
MAX_LEVEL_COUNT = 1_000
# A column of integers is continuous if it has more distinct values, unless its name is that of a batch.
MAX_INTEGER_CODES = 12
MAX_METRIC_LEVELS, SAMPLES_PER_METRIC_LEVEL = 6, 25
# In a smaller panel, such as a mutational spectrum, the total is part of the biology.
MIN_DEPTH_FEATURES = 200
# Two patterns of missing values are distinct if they differ in this fraction of the features.
MIN_PATTERN_DISTANCE = 0.02


class FactorKind(Enum):
    """What a factor stands for, which decides the evidence that it takes to remove it."""

    TECHNICAL = auto()
    SEX = auto()
    DEPTH = auto()
    DECLARED = auto()  # named by the user


@dataclass(frozen=True, eq=False)
class Factor:
    """A property of the samples of one omic."""

    kind: FactorKind
    source: Covariate | SampleMetric
    values: np.ndarray  # by row of the omic: the level or the continuous value, or NaN

    @property
    def name(self) -> str:
        """The name in messages."""
        return self.source.name

    @property
    def codes(self) -> np.ndarray:
        """Each sample's level, or -1."""
        return np.nan_to_num(self.values, nan=-1).astype(np.intp)

    @property
    def level_count(self) -> int:
        """The number of levels of a categorical factor, and 0 for a continuous one."""
        return len(self.source.levels) if isinstance(self.source, Covariate) else int(self.codes.max()) + 1


def read_declared_factor(cohort: Cohort, omic: Omic, column: str, parameter: str) -> Factor | None:
    """Return the factor that `parameter` names, or None if it does not vary among the omic's samples."""
    values = read_column(cohort, column, omic.samples, parameter)
    if is_outcome_column(values.name):
        message = f"`{parameter}` names {column!r}, which is an outcome. Outcomes must not influence the subtypes."
        raise InputError(message, parameter=parameter)
    if _is_continuous(values) and parameter == "adjust":
        covariate = Covariate(str(values.name))
        return Factor(FactorKind.DECLARED, covariate, covariate.encode_values(values))
    if _is_continuous(values):
        raise InputError(
            f"`batch` names {column!r}, which is continuous, with {values.nunique():,} distinct numbers. "
            f"Use {format_parameter('adjust', column)} to regress it out.",
            parameter=parameter,
        )
    factor = _build_categorical_factor(FactorKind.DECLARED, str(values.name), values)
    if factor is None and values.nunique() > 2:
        raise InputError(
            f"{omic.origin}: column {column!r} has {values.nunique():,} distinct values. "
            f"`{parameter}` takes 2 to {MAX_LEVEL_COUNT:,} levels of at least {MIN_LEVEL_SIZE} samples.",
            parameter=parameter,
        )
    return factor


def list_audited_columns(cohort: Cohort) -> list[str]:
    """Return the clinical columns whose names are those of sex or of a technical factor."""
    if cohort.clinical is None or not cohort.clinical.table.index.is_unique:
        return []
    columns = sorted(name for name in cohort.clinical.table if isinstance(name, str) and not _describes_disease(name))
    return [column for column in columns if is_sex_column(column) or is_technical_column(column)]


def iter_recorded_factors(cohort: Cohort, omic: Omic, use_columns: bool) -> Iterator[Factor]:
    """Yield the technical columns and sex if `use_columns` is set, and the source file."""
    candidates: list[tuple[FactorKind, str | None, pd.Series]] = []
    for column in list_audited_columns(cohort) if use_columns else ():
        values = read_column(cohort, column, omic.samples, "batch")
        values = values.where(mask_missing_codes(values).notna())
        if not _is_continuous(values):
            candidates.append((FactorKind.SEX if is_sex_column(column) else FactorKind.TECHNICAL, column, values))
    if omic.source_files is not None:
        candidates.append((FactorKind.TECHNICAL, None, omic.source_files.reindex(omic.samples)))
    yield from filter(None, (_build_categorical_factor(*candidate) for candidate in candidates))


def iter_measured_factors(omic: PreprocessedOmic, labels: np.ndarray) -> Iterator[Factor]:
    """Yield the factors that the raw values record. `labels` holds the subtype of each row."""
    if omic.is_imputed and len(patterns := _find_missing_patterns(omic, labels)) > 1:
        pattern = MissingPattern("pattern of missing values", patterns)
        yield Factor(FactorKind.TECHNICAL, pattern, pattern.assign_levels(_sum_metric(omic, pattern)).astype(float))
    if len(omic.features) < MIN_DEPTH_FEATURES:
        return
    level_count = min(MAX_METRIC_LEVELS, max(2, len(labels) // SAMPLES_PER_METRIC_LEVEL))
    for name in [LIBRARY_SIZE] * (omic.data_type == "counts") + [DETECTED_FEATURES] * (omic.floor is not None):
        metric = DepthMetric(name, omic.floor or 0.0)
        sums = _sum_metric(omic, metric)
        # k-means places the bounds of the levels in the gaps of a multimodal metric.
        points = np.quantile(metric.compute_log_means(sums), np.linspace(0.005, 0.995, 200), method="nearest")
        if (deviation := points.std()) > 1e-6:
            levels = run_kmeans((points[:, None] - points.mean()) / deviation, level_count, np.random.default_rng(0))
            centers = sorted(float(points[levels == level].mean()) for level in np.unique(levels))
            metric = replace(metric, level_centers=tuple(centers))
            yield Factor(FactorKind.DEPTH, metric, metric.assign_levels(sums).astype(float))


def _describes_disease(column: str) -> bool:
    return is_outcome_column(column) or is_label_column(column)


def _is_continuous(values: pd.Series) -> bool:
    numbers = mask_missing_codes(values).dropna()
    if numbers.dtype.kind != "f" or (distinct_count := numbers.nunique()) <= 2:
        return False
    return not is_technical_column(values.name) and (distinct_count > MAX_INTEGER_CODES or bool((numbers % 1).any()))


def _build_categorical_factor(kind: FactorKind, column: str | None, values: pd.Series) -> Factor | None:
    codes, levels = factorize_levels(values)
    levels = levels[np.bincount(codes[codes >= 0], minlength=len(levels)) >= MIN_LEVEL_SIZE]
    if not 2 <= len(levels) <= MAX_LEVEL_COUNT:
        return None
    covariate = Covariate(column, tuple(levels))
    return Factor(kind, covariate, covariate.encode_values(values))


def _sum_metric(omic: PreprocessedOmic, metric: SampleMetric) -> np.ndarray:
    return omic.sum_raw_values(partial(sum_block_features, parameters=metric))


def _find_missing_patterns(omic: PreprocessedOmic, labels: np.ndarray) -> np.ndarray:
    """Return the distinct sets of features that most samples of a subtype lack."""
    indicators = (labels == np.unique(labels)[:, None]).astype(np.float32)
    weights = indicators / indicators.sum(axis=1, keepdims=True)
    patterns = blockwise.map_and_concatenate(
        lambda block: (weights @ ~np.isfinite(block)).T > 0.5,
        omic.omic.matrix.by_columns(),
        f"Auditing {omic.name}",
        axis=1,
    ).T
    duplicates = {
        second
        for first, second in combinations(range(len(patterns)), 2)
        if np.mean(patterns[first] != patterns[second]) < MIN_PATTERN_DISTANCE
    }
    return np.delete(patterns, sorted(duplicates), axis=0)
