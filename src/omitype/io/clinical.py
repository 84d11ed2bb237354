"""Read clinical tables from files or DataFrames."""

import os
from collections.abc import Iterable
from functools import partial

import pandas as pd

from omitype.clinical import join
from omitype.clinical.table import Clinical, MetadataTable
from omitype.identifiers.matching import SampleMap, as_index
from omitype.io.formats import read_metadata_tables
from omitype.io.options import ReadOptions
from omitype.io.sample_map import read_sample_map
from omitype.io.text.metadata import convert_columns
from omitype.storage.paths import PathArgument, RemotePath

type Source = PathArgument | pd.DataFrame


def read_clinical(
    source: Source | Iterable[Source], samples: Iterable[object] | None = None, options: ReadOptions | None = None
) -> Clinical:
    """Read one or more clinical tables, and find their survival endpoints.

    Parameters
    ----------
    source : str, path-like, pandas.DataFrame or iterable of these
        The tables. Where they share a column, a later one fills only the missing values.
    samples : iterable of ids, optional
        The rows of the result. The default is each id in the first table.
    options : ReadOptions, optional
        Its survival options, `decimal` and `sample_map` apply.

    Returns
    -------
    Clinical
        The table by sample, and its endpoints.

    Examples
    --------
    >>> frame = pd.DataFrame({"OS_MONTHS": [3.5, 20], "OS_STATUS": ["Dead", "Alive"]}, index=["a", "b"])
    >>> endpoint = read_clinical(frame).endpoints["os"]
    >>> endpoint.unit, endpoint.event.tolist()
    ('months', [True, False])
    """
    options, tables = options or ReadOptions(), load_metadata_tables(source)
    if samples is None:
        cells = join.sort_tables(tables)[0].cells
        samples = join.factorize_ids(cells[join.get_id_columns(cells)[0]])[1].rename("sample")
    return join_clinical_tables(tables, as_index(samples), options, read_sample_map(options))


def as_clinical(clinical: Clinical | Source | None, samples: pd.Index) -> Clinical | None:
    """Return a `Clinical` or None unchanged, and read any other source."""
    return clinical if isinstance(clinical, Clinical | None) else read_clinical(clinical, samples)


def load_metadata_tables(source: Source | Iterable[Source]) -> list[MetadataTable]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return [join.to_metadata_table(pd.DataFrame(source), "the clinical table")]
    if isinstance(source, str | os.PathLike | RemotePath):
        return read_metadata_tables(source)
    return [table for item in source for table in load_metadata_tables(item)]


def join_clinical_tables(
    tables: list[MetadataTable], samples: pd.Index, options: ReadOptions, sample_map: SampleMap
) -> Clinical:
    converter = partial(convert_columns, decimal=options.decimal)
    return join.join_tables(tables, samples, sample_map, options.survival, converter)
