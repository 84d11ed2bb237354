"""The bounded, in-memory training data of a classifier, split into cross-validation folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from omitype.preprocessing import PreprocessedOmic
from omitype.runtime import blockwise, memory_budget
from omitype.transfer import screening

FOLD_COUNT = 5
MAX_SCREENED_FEATURES = 5_000
MIN_SCREENED_FEATURES = 20
# A fit holds the columns of all folds, those of one fold, and a copy of those.
COPIES_PER_FIT = 3


class FeatureSet(NamedTuple):
    """Features of all omics, as parallel arrays."""

    omic_indices: np.ndarray
    feature_indices: np.ndarray  # among the omic's preprocessed features

    def take(self, indexer: np.ndarray | slice) -> FeatureSet:
        """Return a subset."""
        return FeatureSet(self.omic_indices[indexer], self.feature_indices[indexer])


class Split(NamedTuple):
    """The training samples of one fit, and the features that were screened on them alone."""

    is_training: np.ndarray
    features: FeatureSet
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class ColumnStore:
    """Some columns of each omic, with a row for every sample of the design."""

    feature_indices: list[np.ndarray]
    values: list[np.ndarray]

    def get_columns(self, features: FeatureSet) -> np.ndarray:
        """Return samples × `features`."""
        columns = np.empty((len(self.values[0]), len(features.omic_indices)), np.float32)
        for omic_index, (indices, values) in enumerate(zip(self.feature_indices, self.values, strict=True)):
            is_in_omic = features.omic_indices == omic_index
            columns[:, is_in_omic] = values[:, indices.searchsorted(features.feature_indices[is_in_omic])]
        return columns


@dataclass(frozen=True, eq=False)
class Design:
    """Labelled samples, with a split for each fold and a last one that trains on all samples."""

    omics: list[PreprocessedOmic]
    samples: pd.Index
    codes: np.ndarray
    class_count: int
    has_omic: np.ndarray  # samples × omics
    splits: list[Split]

    @classmethod
    def build(cls, prepared: Mapping[str, PreprocessedOmic], codes: pd.Series, min_features: int, seed: int) -> Self:
        """Assign stratified folds and screen the features of each, in one pass over each omic."""
        omics, class_count = list(prepared.values()), int(codes.max()) + 1
        order = np.random.default_rng(seed).permutation(len(codes))
        folds = np.empty(len(codes), np.intp)
        folds[order[codes.to_numpy()[order].argsort(kind="stable")]] = np.arange(len(codes)) % FOLD_COUNT
        cells = pd.Series(folds * class_count + codes.to_numpy(), codes.index)
        min_count = max(min_features, MIN_SCREENED_FEATURES)
        max_count = max(min_count, MAX_SCREENED_FEATURES // len(omics))
        screened = [
            _screen_omic(omic, cells[omic.samples].to_numpy(), class_count, min_count, max_count) for omic in omics
        ]
        splits = []
        for fold, by_omic in enumerate(zip(*screened, strict=True)):
            indices, weights = zip(*by_omic, strict=True)
            omic_indices = np.repeat(np.arange(len(omics)), list(map(len, indices)))
            splits.append(
                Split(folds != fold, FeatureSet(omic_indices, np.concatenate(indices)), np.concatenate(weights))
            )
        has_omic = np.column_stack([codes.index.isin(omic.samples) for omic in omics])
        return cls(omics, codes.index, codes.to_numpy(), class_count, has_omic, splits)

    def load_columns(self, feature_sets: list[FeatureSet], *, is_raw: bool) -> ColumnStore:
        """Read the union of `feature_sets`: raw with NaN for missing values, or else at unit variance with 0."""
        union = FeatureSet(*map(np.concatenate, zip(*feature_sets, strict=True)))
        indices = [np.unique(union.feature_indices[union.omic_indices == index]) for index in range(len(self.omics))]
        size = COPIES_PER_FIT * 4 * len(self.samples) * sum(map(len, indices))
        memory_budget.require_memory(size, f"Training on {len(self.samples):,} samples")
        arrays = []
        for omic, columns in zip(self.omics, indices, strict=True):
            values = np.full((len(self.samples), len(columns)), np.nan if is_raw else 0, np.float32)
            if len(columns):
                values[self.samples.get_indexer(omic.samples)] = _read_columns(omic, columns, is_raw)
            arrays.append(values)
        return ColumnStore(indices, arrays)


def _read_columns(omic: PreprocessedOmic, columns: np.ndarray, is_raw: bool) -> np.ndarray:
    stage = f"Loading {omic.name}"
    if is_raw:
        matrix = omic.omic.matrix.select(None, np.flatnonzero(omic.transform.feature_mask)[columns])
        return blockwise.map_and_concatenate(np.asarray, matrix.by_rows(), stage)
    values = blockwise.map_and_concatenate(partial(np.take, indices=columns, axis=1), omic.by_rows(), stage)
    return np.divide(values, omic.standard_deviations[columns].clip(1e-9), out=values)


def _screen_omic(
    omic: PreprocessedOmic, cells: np.ndarray, class_count: int, min_count: int, max_count: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the screened features and their weights for each split. `cells` encode each sample's fold and class."""
    sums = omic.compute_group_sums(cells, FOLD_COUNT * class_count)[0] / omic.standard_deviations.clip(1e-9)
    sums = sums.reshape(FOLD_COUNT, class_count, -1)
    sizes = np.bincount(cells, minlength=FOLD_COUNT * class_count).reshape(FOLD_COUNT, class_count)
    screened = []
    for fold in range(FOLD_COUNT + 1):
        is_training = np.arange(FOLD_COUNT) != fold
        statistics = screening.compute_statistics(sums[is_training].sum(axis=0), sizes[is_training].sum(axis=0))
        weights = screening.compute_weights(statistics, class_count)
        indices = screening.screen_features(statistics, weights, min_count, max_count)
        screened.append((indices, weights[indices]))
    return screened
