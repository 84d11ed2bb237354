"""Format numbers and names for the page, the figures and the web app."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Control characters are invalid in SVG, and bidirectional overrides would reorder the surrounding text.
UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
MISSING_VALUE = "–"
STRUCTURE_DESCRIPTIONS = {
    "none": "The samples look like one population",
    "continuum": "The samples vary along a continuum, without gaps between groups",
    "distinct": "At least one real gap divides the samples",
}


def shorten_name(name: Any, max_length: int = 28) -> str:
    """Return a user's name on one line. The middle is elided, since long names often differ at the end."""
    text = UNPRINTABLE_PATTERN.sub(" ", str(name))
    return text if len(text) <= max_length else f"{text[: max_length * 2 // 3]}…{text[-(max_length // 3 - 1) :]}"


def format_p_value(p_value: float) -> str:
    """Format a p-value with two significant digits, and never as 0.

    Parameters
    ----------
    p_value : float
        NaN gives a dash.

    Returns
    -------
    str

    Examples
    --------
    >>> from omitype import report
    >>> report.format_p_value(3.14e-5)
    '3.1 × 10⁻⁵'
    """
    if pd.isna(p_value):
        return MISSING_VALUE
    if p_value >= 0.000995:
        return f"{p_value:#.2g}"
    if p_value < 1e-99:
        return "< 10⁻⁹⁹"
    mantissa, exponent = f"{p_value:.1e}".split("e")
    return f"{mantissa} × 10{str(int(exponent)).translate(SUPERSCRIPTS)}"


def format_permutation_p_value(p_value: float, n_permutations: int, adjusted_p_value: float | None = None) -> str:
    """Format `p_value`, or its adjustment if given. Either is an upper bound if no permutation was as extreme."""
    text = format_p_value(p_value if adjusted_p_value is None else adjusted_p_value)
    return f"≤ {text}" if abs(p_value * (n_permutations + 1) - 1) < 1e-6 else text


def format_p_statement(p_value: float | str, symbol: str = "p") -> str:
    """Format a p-value as an equation or an inequality.

    Parameters
    ----------
    p_value : float or str
        A number, or one that is already formatted.
    symbol : str, default="p"
        The left-hand side.

    Returns
    -------
    str

    Examples
    --------
    >>> from omitype import report
    >>> report.format_p_statement(0.05)
    'p = 0.050'
    """
    text = p_value if isinstance(p_value, str) else format_p_value(p_value)
    return f"{symbol} {text}" if text[0] in "<≤" else f"{symbol} = {text}"


def format_survival_p_value(test: Mapping[str, Any]) -> str:
    """Format the permutation p-value of a log-rank test as a statement.

    Parameters
    ----------
    test : mapping
        The result of `omitype.assess.logrank_test`.

    Returns
    -------
    str
    """
    return format_p_statement(format_permutation_p_value(test["p_value"], test["n_permutations"]))


def format_number(value: float) -> str:
    """Format a number with three significant digits, or with all digits of its integer part.

    Parameters
    ----------
    value : float
        NaN gives a dash.

    Returns
    -------
    str
    """
    if pd.isna(value):
        return MISSING_VALUE
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}").replace("-", "−")


def format_decimal(value: float, n_digits: int = 2) -> str:
    """Format a number with a fixed number of decimals.

    Parameters
    ----------
    value : float
        NaN gives a dash.
    n_digits : int, default=2
        The number of decimals.

    Returns
    -------
    str
    """
    return MISSING_VALUE if pd.isna(value) else f"{value:z.{n_digits}f}".replace("-", "−")


def format_percent(fraction: float) -> str:
    """Format a fraction as a whole percentage.

    Parameters
    ----------
    fraction : float
        NaN gives a dash.

    Returns
    -------
    str
    """
    return MISSING_VALUE if pd.isna(fraction) else f"{fraction:.0%}"


def format_duration(time: float) -> str:
    """Format a survival time. An infinite one is a quantile that the curve does not reach."""
    return "not reached" if math.isinf(time) else format_number(time)


def format_ratio_interval(ratio: float, low: float, high: float) -> str:
    """Format a hazard ratio with its confidence interval. The reference level has none."""
    texts = [f"{value:.2f}" if 0.05 <= value < 10 else format_number(value) for value in (ratio, low, high)]
    return "reference" if pd.isna(low) else "{} ({}–{})".format(*texts)


def format_list(items: Iterable[Any], max_count: int = 6) -> str:
    """Join items as an English enumeration.

    Parameters
    ----------
    items : iterable
        The values to enumerate.
    max_count : int, default=6
        If at least two items follow this many, they are counted instead.

    Returns
    -------
    str

    Examples
    --------
    >>> from omitype import report
    >>> report.format_list("abc"), report.format_list("abcde", 2)
    ('a, b and c', 'a, b and 3 more')
    """
    texts = [str(item) for item in items]
    if len(texts) > max_count + 1:
        texts = [*texts[:max_count], f"{len(texts) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_gene_set(name: str) -> str:
    """Format the name of an MSigDB gene set as words."""
    return name.removeprefix("HALLMARK_").replace("_", " ")
