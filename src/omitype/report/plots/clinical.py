"""Clinical variables and known classifications by subtype."""

from collections.abc import Mapping

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from omitype.report.colors import DARK_GRAY, LIGHT_GRAY, get_colors
from omitype.report.formatting import shorten_name
from omitype.report.plots import style

MAX_LEVELS = 8
# In a table with more non-zero cells, only counts above MIN_ANNOTATED_SHARE are printed, since text is slow to draw.
MAX_ANNOTATED_CELLS = 400
MIN_ANNOTATED_FRACTION = 0.1


@style.use_style()
def clinical_variables(by_subtype: pd.DataFrame, titles: Mapping[str, str] | None = None) -> Figure:
    """Plot each variable's shares or quartiles by subtype.

    Parameters
    ----------
    by_subtype : DataFrame
        From `omitype.assess.clinical_by_subtype`.
    titles : mapping of str to str, optional
        The variables to plot, with their titles. By default all.

    Returns
    -------
    matplotlib.figure.Figure
    """
    titles = titles or {name: name for name in by_subtype["variable"].unique()}
    names = by_subtype["subtype"].cat.categories
    n_columns = 2 if len(names) <= style.MAX_LEGEND_ENTRIES and len(titles) > 1 else 1
    n_rows = -(-len(titles) // n_columns)
    figure = style.create_figure(style.FIGURE_WIDTH + 1.6, (2.1 + 0.05 * _get_label_length(names, 22)) * n_rows)
    for index, (variable, title) in enumerate(titles.items(), 1):
        axes, rows = figure.add_subplot(n_rows, n_columns, index), by_subtype[by_subtype["variable"] == variable]
        (_draw_quartiles if rows["share"].isna().all() else _draw_fractions)(axes, rows)
        axes.set(xlim=(-0.6, len(names) - 0.4), title=shorten_name(title, 60))
        style.label_columns(axes, names, 2.3 if n_columns == 2 else 6.3)
        if index > len(titles) - n_columns:
            axes.set_xlabel("Subtype")
    return figure


def _draw_quartiles(axes: Axes, rows: pd.DataFrame) -> None:
    codes = rows["subtype"].cat.codes
    axes.vlines(codes, rows["q1"], rows["q3"], colors=get_colors(codes), linewidth=7)
    axes.scatter(codes, rows["median"], s=22, c="white", edgecolors=DARK_GRAY, zorder=3)
    axes.set_ylabel("Median and quartiles")
    axes.locator_params(axis="y", nbins=4)


def _draw_fractions(axes: Axes, rows: pd.DataFrame) -> None:
    """Draw stacked bars. Levels have their own colormap, so that a subtype's color means nothing else."""
    table = pd.DataFrame(
        {level: group.set_index("subtype")["share"] for level, group in rows.groupby("level", sort=False)}
    )
    names, fractions = [shorten_name(level, 20) for level in table], table.to_numpy()
    colors = list(mpl.colormaps["cividis"](np.linspace(0.1, 0.88, min(len(names), MAX_LEVELS))))
    if len(names) > MAX_LEVELS:
        indices = np.sort(np.argsort(-fractions.sum(axis=0), kind="stable")[: MAX_LEVELS - 1])
        fractions = np.column_stack([fractions[:, indices], 1 - fractions[:, indices].sum(axis=1)])
        names = [*(names[index] for index in indices), f"{len(names) - len(indices)} others"]
        colors[-1] = LIGHT_GRAY
    rectangles = [
        [(code - 0.4, top - height), (code + 0.4, top - height), (code + 0.4, top), (code - 0.4, top)]
        for code, heights in zip(table.index.codes, fractions, strict=True)
        for top, height in zip(heights.cumsum(), heights, strict=True)
    ]
    axes.add_collection(PolyCollection(rectangles, facecolors=colors, edgecolors="white", lw=0.5))
    axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    handles = [Patch(color=color) for color in colors]
    options = {"fontsize": 8, "handlelength": 0.9, "labelspacing": 0.3, "borderaxespad": 0}
    axes.legend(handles[::-1], names[::-1], loc="upper left", bbox_to_anchor=(1, 1), **options)


@style.use_style()
def cross_table(counts: pd.DataFrame, *, title: str = "") -> Figure:
    """Plot a contingency table, shaded by each class's share of the subtype.

    Parameters
    ----------
    counts : DataFrame of shape (n_subtypes, n_classes)
        From `omitype.assess.cross_table`.
    title : str, default=""
        The text above the axes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    (n_rows, n_columns), values = counts.shape, counts.to_numpy()
    cell_width = max(0.45 if n_columns <= 12 else 0.25, 0.065 * len(f"{values.max():,}"))
    width = 1.4 + 0.06 * _get_label_length(counts.index, 28) + cell_width * n_columns
    height = 1 + 0.05 * _get_label_length(counts.columns, 28) + (0.3 if n_rows <= 12 else 0.2) * n_rows
    figure = style.create_figure(max(4.2, width), max(2.2, height))
    axes, fractions = figure.subplots(), values / np.maximum(values.sum(axis=1, keepdims=True), 1)
    style.add_colorbar(axes, axes.imshow(fractions, "Blues", vmin=0, vmax=1, aspect="auto"), "Share of the subtype")
    min_fraction = 0 if np.count_nonzero(values) <= MAX_ANNOTATED_CELLS else MIN_ANNOTATED_FRACTION
    for y, x in np.argwhere(fractions > min_fraction):
        color = "white" if fractions[y, x] > 0.6 else "black"
        axes.text(x, y, f"{values[y, x]:,}", ha="center", va="center", size=8, color=color, in_layout=False)
    style.label_columns(axes, counts.columns, cell_width * n_columns)
    axes.set_yticks(range(n_rows), map(shorten_name, counts.index))
    axes.set(xlabel=shorten_name(counts.columns.name or "", 50), ylabel="Subtype", title=title)
    style.hide_frame(axes)
    return figure


def _get_label_length(names: pd.Index, max_length: int) -> int:
    return min(max(len(str(name)) for name in names), max_length)
