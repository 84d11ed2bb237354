"""One kind of measurement."""

from dataclasses import dataclass, replace
from typing import Self

import dask.array as da
import numpy as np
import pandas as pd

from omitype.data.lazy_matrix import LazyMatrix
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_examples
from omitype.runtime import blockwise


@dataclass(frozen=True, eq=False, repr=False)
class Omic:
    """A matrix of samples and features with its ids.

    Attributes
    ----------
    matrix : LazyMatrix of shape (n_samples, n_features)
        The values, which are read on demand.
    samples : pandas.Index of shape (n_samples,)
        The unique sample ids.
    features : pandas.Index of shape (n_features,)
        The unique feature names, as strings.
    origin : str
        Names the file or object in messages.
    notes : tuple of str
        What was read, inferred and dropped.
    symbols : pandas.Index of shape (n_features,) or None
        Each feature's gene symbol, if the file has one beside the name.
    diagnostics : tuple of Diagnostic
        What must be checked before a result is trusted.
    source_files : pandas.Series of shape (n_samples,) or None
        Each sample's file, if the omic was stacked from several.
    """

    matrix: LazyMatrix
    samples: pd.Index
    features: pd.Index
    origin: str
    notes: tuple[str, ...] = ()
    symbols: pd.Index | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    source_files: pd.Series | None = None

    def __post_init__(self) -> None:
        if self.matrix.shape != (len(self.samples), len(self.features)):
            raise ValueError(f"{self.origin}: the ids do not match a matrix of shape {self.matrix.shape}")
        if 0 in self.matrix.shape:
            axis = "feature" if len(self.samples) else "sample"
            raise InputError(
                f"{self.origin}: it holds no values: 0 {axis}(s) (shape={self.matrix.shape}) while a minimum of 1 is "
                "required. Supply a matrix of samples and features.",
                path=self.origin,
            )
        for axis, ids in (("sample", self.samples), ("feature", self.features)):
            if ids.has_duplicates:
                repeated = format_examples(ids[ids.duplicated()].unique())
                message = f"{self.origin}: {axis} ids are repeated ({repeated}). Keep one of each, or rename them."
                raise InputError(message, path=self.origin)

    def __repr__(self) -> str:
        return f"<Omic of {self.shape[0]:,} samples × {self.shape[1]:,} features from {self.origin}>"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and features."""
        return self.matrix.shape

    @property
    def values(self) -> da.Array:
        """The matrix as a dense Dask array. Accessing it reads and writes nothing."""
        return self.matrix.to_dask_array()

    def select(self, samples: np.ndarray | None = None, features: np.ndarray | None = None) -> Self:
        """Select samples and features. Nothing is read.

        Parameters
        ----------
        samples, features : ndarray, optional
            A Boolean mask or ascending indices. By default all are selected.

        Returns
        -------
        Omic
            The selection.
        """
        # An index that is kept whole also keeps its hash table.
        samples = None if _is_full_mask(samples, len(self.samples)) else samples
        features = None if _is_full_mask(features, len(self.features)) else features
        rows, columns = (slice(None) if selection is None else selection for selection in (samples, features))
        return replace(
            self,
            matrix=self.matrix.select(samples, features),
            samples=self.samples if samples is None else self.samples[rows],
            features=self.features if features is None else self.features[columns],
            symbols=None if self.symbols is None else self.symbols[columns],
            source_files=None if self.source_files is None else self.source_files.iloc[rows],
        )

    def to_frame(self) -> pd.DataFrame:
        """Load the whole matrix.

        Returns
        -------
        pandas.DataFrame of shape (n_samples, n_features)
            The values, with NaN where they are missing.
        """
        (values,) = blockwise.compute([self.values], f"Loading {self.origin}")
        return pd.DataFrame(values, self.samples, self.features)


def _is_full_mask(selection: np.ndarray | None, size: int) -> bool:
    mask = np.asarray(selection)
    return mask.dtype == bool and mask.shape == (size,) and bool(mask.all())
