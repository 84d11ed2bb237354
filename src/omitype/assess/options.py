"""The options of the assessment. Only the standard library is imported, so that the command's help starts at once."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from omitype.assess.follow_up import UNITS_PER_YEAR, FollowUp, select_follow_up
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.options import check_choices, define_option, get_options

if TYPE_CHECKING:
    from omitype.clinical import Clinical

FIGURE_FORMATS = ("svg", "pdf", "png")


@dataclass(frozen=True)
class AssessOptions:
    """What to compare the subtypes with. No option affects the fit.

    Parameters
    ----------
    endpoint : str, optional
        The survival endpoint to analyze in full. By default the first, which is overall survival if present.
    covariates : sequence of str, default=()
        Clinical columns to adjust the Cox regression for.
    years : sequence of float, default=(1, 3, 5)
        The times at which survival is tabulated.
    horizon : float, optional
        Follow-up is censored at this many years.
    time_unit : {"days", "weeks", "months", "years"}, optional
        The unit of the times, if the clinical table names none.
    known : sequence of str, default=()
        Clinical columns that hold a known classification.
    figure_formats : sequence of {"pdf", "png"}, default=("pdf",)
        The formats to export beside SVG.
    strata : sequence of str, default=()
        Categorical clinical columns. Each combination of their values has its own baseline hazard.
    treatment : str, optional
        A categorical clinical column, whose effect on survival is estimated within each subtype.

    Examples
    --------
    >>> from omitype.assess import AssessOptions
    >>> AssessOptions(covariates="age").covariates
    ('age',)
    """

    endpoint: str | None = define_option(None, "the survival endpoint to headline (default: overall survival)", "NAME")
    covariates: tuple[str, ...] = define_option(
        (), "clinical columns to adjust the Cox regression for", "COLUMNS", comma_separated=True
    )
    years: tuple[float, ...] = define_option(
        (1.0, 3.0, 5.0), "when to tabulate survival (default: 1,3,5)", "YEARS", type=float, comma_separated=True
    )
    horizon: float | None = define_option(None, "censor follow-up at this many years", "YEARS", type=float)
    time_unit: str | None = define_option(
        None, "the unit of survival times, if the clinical table names none", choices=UNITS_PER_YEAR
    )
    known: tuple[str, ...] = define_option(
        (), "clinical columns that hold a known classification", "COLUMNS", comma_separated=True
    )
    figure_formats: tuple[str, ...] = define_option(
        ("pdf",), "pdf or png, beside SVG (default: pdf)", "FORMATS", choices=FIGURE_FORMATS, comma_separated=True
    )
    strata: tuple[str, ...] = define_option(
        (), "clinical columns to stratify the Cox regression by", "COLUMNS", comma_separated=True
    )
    treatment: str | None = define_option(None, "a clinical column whose effect may differ between subtypes", "COLUMN")

    def __post_init__(self) -> None:
        for name, option in get_options(self).items():
            if option.multiple:  # JSON gives lists, and users give single values
                value = getattr(self, name)
                values = [value] if isinstance(value, str | int | float) else value
                object.__setattr__(self, name, tuple(dict.fromkeys(values)))
        check_choices(self)
        for name, durations in (("years", self.years), ("horizon", () if self.horizon is None else (self.horizon,))):
            if invalid := [duration for duration in durations if not 0 < duration < math.inf]:
                raise InputError(f"`{name}` must be a number of years above 0, got {invalid[0]}.", parameter=name)

    def select_follow_up(self, clinical: Clinical | None) -> FollowUp | None:
        """Select the survival times to analyze.

        Parameters
        ----------
        clinical : Clinical or None
            The clinical table.

        Returns
        -------
        FollowUp or None
            The endpoint, censored at the horizon. None if `clinical` has no endpoint.
        """
        if clinical is None or not clinical.endpoints:
            return None
        return select_follow_up(clinical, self.endpoint, self.time_unit, self.horizon)

    def check(self, clinical: Clinical | None) -> None:
        """Validate the options against a clinical table. It is fast enough to run before the fit.

        Parameters
        ----------
        clinical : Clinical or None
            The clinical table.

        Raises
        ------
        InputError
            If the table lacks what an option requires.
        """
        model_columns = {
            "covariates": self.covariates,
            "strata": self.strata,
            "treatment": () if self.treatment is None else (self.treatment,),
        }
        survival_parameters = [name for name in ("endpoint", "horizon", *model_columns) if getattr(self, name)]
        if clinical is None:
            for name in survival_parameters + ["known"] * bool(self.known):
                raise InputError(f"`{name}` requires a clinical table. Supply one as `clinical`.", parameter=name)
            return
        for name, columns in (model_columns | {"known": self.known}).items():
            if missing_columns := [column for column in columns if column not in clinical.table]:
                raise InputError(
                    f"{clinical.origin}: it has no column {missing_columns[0]!r}, which `{name}` names. "
                    f"Choose from {format_examples(clinical.table.columns, 30)}.",
                    parameter=name,
                )
        if not survival_parameters:
            return
        if (follow_up := self.select_follow_up(clinical)) is None:
            name = survival_parameters[0]
            message = f"{clinical.origin}: `{name}` requires survival. Add the columns 'time' and 'event'."
            raise InputError(message, parameter=name)
        roles = dict.fromkeys(clinical.endpoints[follow_up.name].columns, "the outcome")
        for name, columns in model_columns.items():
            for column in columns:
                if column in roles:
                    message = f"{clinical.origin}: {column!r} is {roles[column]}. Remove it from `{name}`."
                    raise InputError(message, parameter=name)
                roles[column] = f"already in `{name}`"
