"""The preprocessing parameters that every estimator takes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from omitype.options import define_option, resolve_per_omic
from omitype.preprocessing.scale_detection import PREPROCESS_CHOICES

type Columns = str | Sequence[str] | None

BATCH_KEYWORDS = ("auto", "none")


@dataclass(eq=False, kw_only=True)
class PreprocessOptions:
    """Preprocessing parameters. A mapping sets one by omic, with ``"*"`` as the default.

    Parameters
    ----------
    preprocess : str or mapping, default="auto"
        The preset, which states the scale of the values. ``"auto"`` detects it.
    top_features : int or mapping, optional
        The number of features to keep, in order of variance.
    batch : str, sequence of str or mapping, default="auto"
        Categorical clinical columns whose shift and scale are removed. Unless it is ``"none"``, the subtypes are also
        audited against the technical columns and sex.
    adjust : str, sequence of str or mapping, optional
        Continuous or categorical clinical columns to regress out.
    """

    preprocess: str | Mapping[str, str] = define_option(
        "auto", f"one of {', '.join(PREPROCESS_CHOICES)}", "PRESET", choices=PREPROCESS_CHOICES, per_omic=True
    )
    top_features: int | Mapping[str, int | None] | None = define_option(
        None, "keep the N most variable features", "N", type=int, per_omic=True
    )
    batch: Columns | Mapping[str, Columns] = define_option(
        "auto",
        "remove this clinical column's batch effect; auto also audits technical columns and sex, and none does not",
        "COLUMN|auto|none",
        per_omic=True,
        multiple=True,
    )
    adjust: Columns | Mapping[str, Columns] = define_option(
        None, "regress out this continuous or categorical clinical column", "COLUMN", per_omic=True, multiple=True
    )


def get_preprocess_settings(options: PreprocessOptions) -> dict[str, Any]:
    """Return the preprocessing parameters by name, without the fields that a subclass adds."""
    return {member.name: getattr(options, member.name) for member in fields(PreprocessOptions)}


def resolve_columns(
    setting: Columns | Mapping[str, Columns], omics: Collection[str], parameter: str
) -> dict[str, tuple[str, ...]]:
    """Return the distinct values of `batch` or `adjust` for each omic."""
    by_omic = resolve_per_omic(setting, omics, None, parameter)
    return {
        name: (value,) if isinstance(value, str) else tuple(dict.fromkeys(value or ()))
        for name, value in by_omic.items()
    }
