"""The measured omics, and the evidence for the number of subtypes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from omitype.report.colors import DARK_GRAY, LIGHT_GRAY, get_colors
from omitype.report.plots import style

MAX_PATTERNS = 12


@style.use_style()
def availability(counts: pd.DataFrame) -> Figure:
    """Plot the twelve most frequent combinations of measured omics, with their samples by subtype.

    Parameters
    ----------
    counts : DataFrame
        From `omitype.assess.availability`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    counts = counts.iloc[:MAX_PATTERNS]
    is_measured = counts.index.to_frame().to_numpy(bool)
    n_patterns, n_omics = is_measured.shape
    matrix_width, y_limits = min(0.4 * n_omics, 4), (n_patterns - 0.5, -0.5)
    figure = style.create_figure(style.FIGURE_WIDTH, max(1.2 + 0.28 * n_patterns, 2.1))
    matrix_axes, bar_axes = figure.subplots(1, 2, width_ratios=[matrix_width, 6 - matrix_width])
    y, x = np.indices(is_measured.shape).reshape(2, -1)
    matrix_axes.scatter(x, y, c=np.where(is_measured.ravel(), DARK_GRAY, "#e8eaed"), s=min(60, 1_200 / n_omics))
    matrix_axes.set(xlim=(-0.5, n_omics - 0.5), ylim=y_limits, yticks=[])
    style.label_columns(matrix_axes, counts.index.names, 0.75 * matrix_width)  # the legend narrows the axes
    style.hide_frame(matrix_axes)
    colors = get_colors(range(counts.shape[1]))
    for row, sizes in enumerate(counts.to_numpy()):
        spans = list(zip(sizes.cumsum() - sizes, sizes, strict=True))
        bar_axes.broken_barh(spans, (row - 0.35, 0.7), facecolors=colors)
        bar_axes.annotate(f"{sizes.sum():,}", (sizes.sum(), row), (3, 0), textcoords="offset points", va="center")
    bar_axes.set(xlim=(0, 1.1 * counts.sum(axis=1).max()), ylim=y_limits, yticks=[], xlabel="Samples")
    bar_axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if len(colors) <= style.MAX_LEGEND_ENTRIES:
        style.add_legend(figure, counts.columns, colors, "Subtype")
    return figure


@style.use_style()
def count_evidence(evidence: pd.Series, chosen: int) -> Figure:
    """Plot the evidence for each number of subtypes.

    Parameters
    ----------
    evidence : Series
        A result's ``count_evidence``.
    chosen : int
        The number to mark.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure = style.create_figure(style.FIGURE_WIDTH * 0.8, 2.6)
    axes = figure.subplots()
    axes.plot(evidence.index, evidence, "o-", color=DARK_GRAY, markersize=3.5, linewidth=1)
    axes.axvline(chosen, color=LIGHT_GRAY, linewidth=8, zorder=0)
    criterion = str(evidence.name or "evidence")
    axes.set(xlabel="Number of subtypes", title=criterion[0].upper() + criterion[1:])
    axes.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1))
    return figure
