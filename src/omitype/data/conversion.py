"""Convert the containers of other libraries into omics, without copying what is lazy or sparse."""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd

from omitype.data import anndata_adapter
from omitype.data.lazy_matrix import LazyMatrix
from omitype.data.omic import Omic
from omitype.data.sample_ids import convert_to_strings, make_positional_features, make_positional_ids
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.identifiers.headers import make_names_unique

NUMERIC_KINDS = "biuf"


def has_sample_ids(data: Any) -> bool:
    """Return whether a container names its samples."""
    if _is_data_array(data):
        return data.dims[0] in data.indexes
    return isinstance(data, Omic) or anndata_adapter.is_annotated(data) or _is_frame(data)


def convert_to_omic(data: Any, origin: str) -> Omic:
    """Convert a container of samples × features. `origin` names it in messages."""
    if isinstance(data, Omic):
        return data
    samples = features = symbols = None
    if anndata_adapter.is_annotated(data):
        values, samples, features = anndata_adapter.get_matrix(data, origin), data.obs_names, data.var_names
        symbols = anndata_adapter.find_gene_symbols(data.var)
    elif _is_frame(data):
        values, samples, features = _get_frame_values(data, origin), data.index, data.columns
        samples = samples if isinstance(samples, pd.Index) else samples.compute()
    elif _is_data_array(data) and data.ndim == 2:
        values, (samples, features) = data.data, map(data.indexes.get, data.dims)
    else:
        values = data
    matrix = LazyMatrix.from_array(_validate_array(values, origin))
    return Omic(
        matrix,
        make_positional_ids(matrix.shape[0]) if samples is None else _validate_sample_ids(samples, origin),
        make_positional_features(matrix.shape[1]) if features is None else _name_features(features),
        origin,
        symbols=symbols,
    )


def _is_frame(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("index", "columns", "dtypes"))


def _is_data_array(data: Any) -> bool:
    return hasattr(data, "dims") and hasattr(data, "indexes")


def _get_frame_values(frame: Any, origin: str) -> Any:
    if text_columns := [name for name, dtype in frame.dtypes.items() if dtype.kind not in NUMERIC_KINDS]:
        raise InputError(
            f"{origin}: the columns {format_examples(text_columns)} are not numbers. Drop or convert them."
        )
    dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    if isinstance(frame, pd.DataFrame):
        return frame.to_numpy(dtype, na_value=np.nan)
    return frame.astype(dtype).to_dask_array()


def _validate_array(values: Any, origin: str) -> Any:
    if not (hasattr(values, "shape") and hasattr(values, "dtype")):
        values = np.asarray(values)
    if isinstance(values, da.Array) and np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if len(values.shape) != 2:
        raise InputError(
            f"{origin}: expected a 2-D matrix of samples × features, got shape {values.shape}. Reshape your data, "
            "or give a DataFrame, or a NumPy, SciPy or Dask array."
        )
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.astype(np.float64)
    if values.dtype.kind not in NUMERIC_KINDS:
        problem = "Complex data not supported" if values.dtype.kind == "c" else "It is not a matrix of numbers"
        raise InputError(f"{origin}: {problem} (dtype {values.dtype}). Convert it to real numbers.")
    return values


def _validate_sample_ids(samples: pd.Index, origin: str) -> pd.Index:
    """Keep the caller's ids, unless they mix types."""
    if any(samples.get_level_values(level).hasnans for level in range(samples.nlevels)):
        raise InputError(f"{origin}: some sample ids are missing. Name or drop those rows.")
    if isinstance(samples, pd.MultiIndex):
        return samples.to_flat_index()
    if isinstance(samples, pd.CategoricalIndex):
        samples = samples.astype(samples.categories.dtype)
    if samples.inferred_type == "string":
        return samples.astype(object, copy=False)
    return convert_to_strings(samples) if samples.inferred_type.startswith("mixed") else samples


def _name_features(features: pd.Index) -> pd.Index:
    names = convert_to_strings(features.to_flat_index()).astype(object)
    return pd.Index(make_names_unique(names, "unnamed"), dtype=object) if names.has_duplicates else names
