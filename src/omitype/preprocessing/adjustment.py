"""The record of a factor that was removed from an omic."""

from dataclasses import dataclass

from omitype.storage.serialization import register_record


@register_record("adjustment")
@dataclass(frozen=True)
class Adjustment:
    """A factor whose effect was removed from an omic before the subtypes were fitted.

    Attributes
    ----------
    omic : str
        The name of the omic.
    factor : str
        A clinical column, or a property that the omic itself records.
    reason : str
        A sentence that says what was removed, and why.
    """

    omic: str
    factor: str
    reason: str
