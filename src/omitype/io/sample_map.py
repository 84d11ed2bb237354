"""Read the table that links sample ids to patients, and match ids through it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from omitype.formatting import format_examples
from omitype.identifiers import headers
from omitype.identifiers.matching import SampleMap, as_ids, as_index, match_id_indices, normalize_id
from omitype.io.errors import make_file_error
from omitype.io.formats import read_metadata_tables
from omitype.io.options import ReadOptions
from omitype.io.text.conversion import format_cells


def match_ids(ids: Iterable[object], samples: Iterable[object], options: ReadOptions | None = None) -> pd.Series:
    """Find the sample that each id names.

    Parameters
    ----------
    ids, samples : iterable of ids
        The ids to look up, and those to find them among.
    options : ReadOptions, optional
        Its `sample_map` applies.

    Returns
    -------
    pandas.Series of shape (n_ids,)
        The sample or None, indexed by `ids`.

    Examples
    --------
    >>> match_ids(["X1007", "TCGA.AB.2802.03", "other"], ["1007", "TCGA-AB-2802"]).tolist()
    ['1007', 'TCGA-AB-2802', None]
    """
    query_ids, sample_ids = as_ids(ids), as_index(samples).unique()
    codes, distinct_ids = pd.factorize(query_ids)
    indices = match_id_indices(distinct_ids, sample_ids, read_sample_map(options))[codes]
    return pd.Series(
        np.where(indices >= 0, sample_ids[indices].to_numpy(object), np.array(None)), query_ids, dtype=object
    )


def read_sample_map(options: ReadOptions | None) -> SampleMap:
    """Read `options.sample_map`. The patients are in the column with such a header, or else in the second."""
    if options is None or options.sample_map is None:
        return {}
    table = read_metadata_tables(options.sample_map)[0]
    cells, names = pd.DataFrame({name: format_cells(column) for name, column in table.cells.items()}), list(table.cells)
    patient_columns = [name for name in names if headers.matches_header(headers.PATIENT, name)]
    if len(names) < 2 or (len(names) > 2 and not patient_columns):
        raise make_file_error(
            table.origin,
            f"none of its columns ({format_examples(names, 8)}) says that it holds the patients. "
            "Name that one 'patient', or supply two columns: the sample id, then its patient.",
            "sample_map",
        )
    target = max(patient_columns, key=lambda name: "submitter" in name.lower()) if patient_columns else names[1]
    sources = [name for name in names if name != target and headers.matches_header(headers.SAMPLE, name)]
    if not sources and not patient_columns and any(map(str.isdigit, names[0])):
        cells = pd.concat([pd.DataFrame([names], columns=names), cells])  # the first row is no header
    sources = sources or [next(name for name in names if name != target)]
    pairs = pd.concat([pd.DataFrame({"id": cells[name], "patient": cells[target]}) for name in sources])
    if (pairs := pairs[(pairs != "").all(axis=1)]).empty:
        raise make_file_error(table.origin, "the sample map is empty. Fill in the ids and patients.", "sample_map")
    pairs = pairs.assign(key=pairs["id"].map(normalize_id)).drop_duplicates(["key", "patient"])
    if (is_repeat := pairs["key"].duplicated()).any():
        raise make_file_error(
            table.origin,
            f"it links {format_examples(pairs['id'][is_repeat])} to more than one patient. Keep one row for each id, "
            "and put the patients in the second column or in one named 'patient'.",
            "sample_map",
        )
    return dict(zip(pairs["key"], pairs["patient"], strict=True))
