"""Select the survival times to analyze: the endpoint, its unit and the horizon."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from omitype.exceptions import InputError
from omitype.formatting import format_examples

if TYPE_CHECKING:
    import pandas as pd

    from omitype.clinical import Clinical

UNITS_PER_YEAR = {"days": 365.25, "weeks": 365.25 / 7, "months": 12.0, "years": 1.0}
# A century of months. Larger times without a unit are taken to be days.
MAX_PLAUSIBLE_MONTHS = 1_200
ENDPOINT_TITLES = {
    "os": "overall survival",
    "dss": "disease-specific survival",
    "dfs": "disease-free survival",
    "dfi": "disease-free interval",
    "efs": "event-free survival",
    "pfs": "progression-free survival",
    "pfi": "progression-free interval",
    "rfs": "relapse-free survival",
}


@dataclass(frozen=True, eq=False)
class FollowUp:
    """One endpoint's times and event indicators by sample id, censored at the horizon."""

    name: str
    time: pd.Series
    event: pd.Series
    unit: str | None
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return ENDPOINT_TITLES.get(self.name, self.name)

    @property
    def units_per_year(self) -> float | None:
        return None if self.unit is None else UNITS_PER_YEAR[self.unit]


def select_follow_up(
    clinical: Clinical, endpoint_name: str | None, time_unit: str | None, horizon: float | None
) -> FollowUp:
    """Return the endpoint `endpoint_name`, or else the first. `clinical` must have one."""
    name = _resolve_endpoint_name(clinical, endpoint_name)
    endpoint = clinical.endpoints[name]
    time, event, unit = endpoint.time, endpoint.event, endpoint.unit or time_unit
    notes = []
    if time_unit not in (None, unit):
        notes.append(f"The table gives these times in {unit}, so `time_unit` does not apply.")
    if unit is None:
        max_time = max(other.time.max() for other in clinical.endpoints.values())
        if max_time > MAX_PLAUSIBLE_MONTHS:
            unit = "days"
            notes.append(f"The table names no unit of time. Times reach {max_time:,.0f}, so they are taken as days.")
    if horizon is not None:
        if unit is None:
            raise InputError(
                f"{clinical.origin}: it names no unit of time, which `horizon` requires. "
                "Set `time_unit` to days, weeks, months or years.",
                parameter="time_unit",
            )
        end_time = horizon * UNITS_PER_YEAR[unit]
        is_later = time > end_time
        time, event = time.astype(float).mask(is_later, end_time), event & ~is_later
        notes.append(f"Follow-up ends at {horizon:g} years: {is_later.sum():,} later times are censored there.")
    return FollowUp(name, time, event, unit, tuple(notes))


def _resolve_endpoint_name(clinical: Clinical, requested_name: str | None) -> str:
    if requested_name is None:
        return next(iter(clinical.endpoints))
    if requested_name in clinical.endpoints:
        return requested_name
    for name, endpoint in clinical.endpoints.items():
        if requested_name.casefold() in (alias.casefold() for alias in (name, *endpoint.columns)):
            return name
    raise InputError(
        f"{clinical.origin}: it has no endpoint {requested_name!r}. "
        f"Set `endpoint` to one of {format_examples(clinical.endpoints, 10)}.",
        parameter="endpoint",
    )
