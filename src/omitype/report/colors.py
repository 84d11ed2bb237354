"""The colors that the page, the figures and the web app share."""

from typing import Any

import numpy as np

# Okabe and Ito's colors. Each one after the seventh is the farthest from all before it, under normal vision and
# simulated protanopia, deuteranopia and tritanopia.
PALETTE = np.array(
    [
        *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#773311", "#aacc77", "#663366"),
        *("#223399", "#eebbbb", "#9988ff", "#889955", "#115544", "#776644", "#995577", "#ccbbdd", "#aa5522", "#6655cc"),
        *("#ee7788", "#554488", "#bbaa44", "#88dd99", "#aa1155", "#cccc44", "#442277", "#7788dd", "#776699", "#663322"),
    ]
)
# Paul Tol's muted colors, for categories that must not be mistaken for subtypes.
CATEGORY_PALETTE = ("#332288", "#ddcc77", "#44aa99", "#882255", "#88ccee", "#cc6677", "#117733", "#555555")
LIGHT_GRAY = "#d5d8dc"
DARK_GRAY = "#333333"
DIVERGING_COLORMAP = "RdBu_r"


def get_colors(codes: Any) -> Any:
    """Return the colors of subtypes.

    Parameters
    ----------
    codes : int or array-like of int
        Indices in the ordered subtypes. The palette repeats after 30.

    Returns
    -------
    str or ndarray of str
        Hexadecimal colors, in the shape of `codes`.

    Examples
    --------
    >>> from omitype import report
    >>> report.get_colors([0, 1]).tolist()
    ['#0072b2', '#e69f00']
    """
    return PALETTE[np.asarray(codes, dtype=np.intp) % len(PALETTE)]
