"""Clinical tables and survival endpoints. No method receives them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from omitype.exceptions import Diagnostic


@dataclass(frozen=True, eq=False)
class Endpoint:
    """Times to one kind of event: only the usable rows, and one for each patient.

    Attributes
    ----------
    time : pandas.Series of shape (n_patients,)
        The time of the event or of censoring, by sample id.
    event : pandas.Series of shape (n_patients,)
        True where the event was observed, and False where the time is censored.
    unit : {"days", "weeks", "months", "years"} or None
        None if the table states no unit.
    columns : tuple of str
        The columns of the clinical table from which it was computed.
    sample_rows : pandas.DataFrame or None
        If any patient has several samples: the ``time``, ``event`` and ``patient`` index of every usable sample.
    """

    time: pd.Series
    event: pd.Series
    unit: str | None = None
    columns: tuple[str, ...] = ()
    sample_rows: pd.DataFrame | None = None


def select_first_samples(sample_rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the row of each patient's first sample id, in the given order."""
    return sample_rows[~sample_rows["patient"].sort_index().duplicated().reindex(sample_rows.index)]


@dataclass(frozen=True, eq=False)
class Clinical:
    """The clinical variables and survival endpoints of a cohort.

    Attributes
    ----------
    table : pandas.DataFrame of shape (n_samples, n_columns)
        The variables by sample id, with NaN for missing values.
    endpoints : mapping of str to Endpoint
        The first is the primary endpoint.
    origin : str
        Names the source in messages.
    notes : tuple of str
        What was read, inferred and dropped.
    diagnostics : tuple of Diagnostic
        What must be checked before a result is trusted.
    """

    table: pd.DataFrame
    endpoints: Mapping[str, Endpoint] = field(default_factory=dict)
    origin: str = "the clinical table"
    notes: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True, eq=False)
class MetadataTable:
    """A table about samples or patients before it is joined. A missing text value may be the empty string."""

    origin: str
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()
    is_embedded: bool = False  # it came with a matrix, so an error in it is reported and stops nothing


def restrict_endpoints(clinical: Clinical, samples: pd.Index) -> Clinical:
    """Let each patient be represented by one of `samples`, so that a subset loses no patient's survival."""
    endpoints = dict(clinical.endpoints)
    for name, endpoint in clinical.endpoints.items():
        if endpoint.sample_rows is not None:
            sample_rows = endpoint.sample_rows[endpoint.sample_rows.index.isin(samples)]
            rows = select_first_samples(sample_rows)
            endpoints[name] = replace(endpoint, time=rows["time"], event=rows["event"], sample_rows=sample_rows)
    return replace(clinical, endpoints=endpoints)
