"""Omics joined by sample id."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from omitype.clinical import Clinical, parse_frame
from omitype.clinical.table import restrict_endpoints
from omitype.data import anndata_adapter
from omitype.data.conversion import convert_to_omic, has_sample_ids
from omitype.data.omic import Omic
from omitype.data.sample_ids import convert_to_strings, get_indices, merge_ids
from omitype.exceptions import InputError
from omitype.formatting import format_examples


class Cohort(Mapping[str, Omic]):
    """Named omics, joined by sample id. A sample may lack any omic.

    Parameters
    ----------
    omics : mapping of str to array-like, array-like, AnnData or MuData
        Each omic has shape (n_samples, n_features): a pandas or Dask DataFrame, an AnnData object, an xarray
        DataArray, or a NumPy, SciPy sparse or Dask array. One matrix on its own is named ``"omic"``. Arrays get the
        sample ids 0, 1, …, so they must have equal row counts and cannot be mixed with omics that have ids.
    clinical : pandas.DataFrame, optional
        Survival and other variables by sample id. The default is the ``obs`` of an AnnData or MuData object.
    notes : iterable of str, optional
        Statements on the inputs as a whole, such as files that were skipped.

    Attributes
    ----------
    clinical : Clinical or None
        The clinical ``table`` and its survival ``endpoints``. No method sees it.

    See Also
    --------
    omitype.read : Read a cohort from files.

    Examples
    --------
    >>> import pandas as pd, omitype
    >>> mrna = pd.DataFrame({"TP53": [1.0, 2.0, 3.0], "MYC": [2.0, 0.5, 1.0]}, index=["a", "b", "c"])
    >>> omitype.Cohort({"mrna": mrna, "protein": mrna[1:]})
    <Cohort of 3 samples: mrna 3 × 2, protein 2 × 2>
    """

    def __init__(self, omics: Any, clinical: Clinical | pd.DataFrame | None = None, notes: Iterable[str] = ()) -> None:
        clinical_origin = "the clinical table"
        if isinstance(omics, str | PathLike):
            raise InputError(f"{omics} is a path, not a cohort. Open it with omitype.read first.")
        if anndata_adapter.is_annotated(omics):
            if clinical is None and len((obs := anndata_adapter.merge_obs(omics)).columns):
                clinical, clinical_origin = obs, "obs"
            omics = anndata_adapter.get_modalities(omics)
        elif not isinstance(omics, Mapping) or hasattr(omics, "nnz"):  # SciPy's DOK format is a dict
            omics = {"omic": omics}
        if not omics:
            raise InputError("The cohort has no omics. Give at least one matrix of samples and features.")
        if not isinstance(clinical, Clinical | pd.DataFrame | None):
            raise InputError("`clinical` must be a DataFrame. Give a file to omitype.read.", parameter="clinical")
        self._omics = _unify_id_types({str(name): convert_to_omic(omics[name], f"omic {name!r}") for name in omics})
        positional = {str(name): self[str(name)] for name, data in omics.items() if not has_sample_ids(data)}
        check_positional_omics(positional, len(self))
        self.notes = tuple(notes)
        self.clinical = (
            parse_frame(clinical, self.samples, clinical_origin) if isinstance(clinical, pd.DataFrame) else clinical
        )

    def __getitem__(self, name: str) -> Omic:
        return self._omics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._omics)

    def __len__(self) -> int:
        return len(self._omics)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name} {omic.shape[0]:,} × {omic.shape[1]:,}" for name, omic in self.items())
        return f"<Cohort of {len(self.samples):,} samples: {shapes}>"

    def _repr_html_(self) -> str:
        rows = {name: (*omic.shape, omic.origin) for name, omic in self.items()}
        table = pd.DataFrame.from_dict(rows, "index", columns=["samples", "features", "origin"])
        return f"<p>Cohort of {len(self.samples):,} samples</p>{table.to_html()}"

    @cached_property
    def samples(self) -> pd.Index:
        """Every sample that has any omic, in order of first appearance."""
        return merge_ids([omic.samples for omic in self.values()]).rename("sample")

    @cached_property
    def measured(self) -> pd.DataFrame:
        """A table of shape (n_samples, n_omics) that is True where the sample has the omic."""
        is_complete = {name: len(omic.samples) == len(self.samples) for name, omic in self.items()}
        columns = {name: is_complete[name] or self.samples.isin(omic.samples) for name, omic in self.items()}
        return pd.DataFrame(columns, self.samples)

    def subset(self, samples: Iterable[object]) -> Cohort:
        """Select samples. Nothing is read.

        Parameters
        ----------
        samples : iterable
            Sample ids, or a Boolean mask. A mask is matched by its index if it is a Series, and else by position.

        Returns
        -------
        Cohort
            The selected samples, in the order of this cohort. An omic that none of them has is dropped.
        """
        if isinstance(samples, pd.Series) and pd.api.types.is_bool_dtype(samples):
            indices = get_indices(self.samples, samples.index[samples.fillna(False).to_numpy(bool)])
            return self._take_samples(indices[indices >= 0])
        ids = pd.Index(samples if hasattr(samples, "dtype") else list(samples), tupleize_cols=False)
        if ids.dtype == bool:
            if len(ids) != len(self.samples):
                raise InputError(
                    f"A mask must have one value for each of {len(self.samples):,} samples, got {len(ids):,}."
                )
            return self._take_samples(np.flatnonzero(ids))
        indices = get_indices(self.samples, ids)
        if len(unknown := ids[indices < 0]):
            raise InputError(f"The cohort has no samples {format_examples(unknown)}. Give ids from its samples.")
        return self._take_samples(indices)

    def _take_samples(self, indices: np.ndarray) -> Cohort:
        if not len(indices):
            raise InputError("The subset is empty. Select at least one sample.")
        ids, omics = self.samples[np.unique(indices)], {}
        for name, omic in self.items():
            rows = omic.samples.get_indexer(ids)
            if len(rows := np.sort(rows[rows >= 0])):
                omics[name] = omic.select(rows)
        return Cohort(omics, self.clinical and restrict_endpoints(self.clinical, ids), self.notes)


def as_cohort(data: Any) -> Cohort:
    """Return `data` if it is a cohort, and else the cohort of it."""
    return data if isinstance(data, Cohort) else Cohort(data)


def check_positional_omics(positional: Mapping[str, Omic], omic_count: int) -> None:
    """Raise `InputError` for omics without sample ids, unless their rows can only be the same samples."""
    if 0 < len(positional) < omic_count:
        origin = next(iter(positional.values())).origin
        raise InputError(
            f"{origin} has no sample ids, so it cannot be joined to omics that have them. "
            "Give ids to every omic, as a table or a DataFrame, or to none.",
            path=origin,
        )
    if len({omic.shape[0] for omic in positional.values()}) > 1:
        counts = ", ".join(f"{omic.origin} has {omic.shape[0]:,}" for omic in positional.values())
        raise InputError(f"Arrays without sample ids need equal row counts, but {counts}. Use tables with ids.")


def _unify_id_types(omics: dict[str, Omic]) -> dict[str, Omic]:
    """Convert all ids to strings if the omics have ids of different types."""
    if len({omic.samples.inferred_type for omic in omics.values()}) == 1:
        return omics
    return {name: replace(omic, samples=convert_to_strings(omic.samples)) for name, omic in omics.items()}
