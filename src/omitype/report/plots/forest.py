"""Forest plots of hazard ratios."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from omitype.report.colors import LIGHT_GRAY, get_colors
from omitype.report.formatting import format_ratio_interval, shorten_name
from omitype.report.plots import style

MAX_RATIO = 1e3
# Tick positions, by the largest quotient of the axis's limits for which they are used.
TICKS_BY_RANGE = {
    5: [0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.5, 2, 3, 4],
    200: [0.1, 0.2, 0.5, 1, 2, 5, 10, 20],
    np.inf: [0.001, 0.01, 0.1, 1, 10, 100, 1000],
}


@style.use_style()
def hazard_ratios(cox: pd.DataFrame, subtypes: pd.Index) -> Figure:
    """Plot the hazard ratios of a Cox regression with their intervals.

    Parameters
    ----------
    cox : DataFrame
        From `omitype.assess.cox_regression`.
    subtypes : Index
        All subtypes in order, which determines their colors.

    Returns
    -------
    matplotlib.figure.Figure
    """
    names = [
        f"{variable}, per unit" if level is None else f"{variable} {level}"
        for variable, level in zip(cox["variable"], cox["level"], strict=True)
    ]
    colors = np.where(cox["variable"] == "subtype", get_colors(subtypes.get_indexer(cox["level"])), "#777777")
    return _plot_forest(cox, names, colors)


@style.use_style()
def plot_treatment_effects(effects: pd.DataFrame, subtypes: pd.Index) -> Figure:
    """Plot each treatment's hazard ratio within each subtype.

    Parameters
    ----------
    effects : DataFrame
        From `omitype.assess.fit_treatment_interaction`.
    subtypes : Index
        All subtypes in order, which determines their colors.

    Returns
    -------
    matplotlib.figure.Figure
    """
    names = [
        f"{row.treatment} in subtype {row.subtype} ({row.n:,}/{row.n_reference:,})" for row in effects.itertuples()
    ]
    return _plot_forest(effects, names, get_colors(subtypes.get_indexer(effects["subtype"])))


def _plot_forest(ratios: pd.DataFrame, names: Sequence[str], colors: np.ndarray) -> Figure:
    figure = style.create_figure(style.FIGURE_WIDTH, 0.9 + 0.2 * len(ratios))
    axes, rows, estimates = figure.subplots(), np.arange(len(ratios)), ratios[["hazard_ratio", "low", "high"]]
    clipped = estimates.clip(1 / MAX_RATIO, MAX_RATIO)
    axes.axvline(1, color=LIGHT_GRAY, zorder=0)
    axes.hlines(rows, clipped["low"], clipped["high"], colors=list(colors))
    axes.scatter(clipped["hazard_ratio"], rows, c=colors, marker="s", s=28)
    axes.set(xscale="log", ylim=(len(ratios) - 0.4, -0.6), xlabel="Hazard ratio, with its 95% interval")
    low, high = axes.get_xlim()
    candidates = next(ticks for max_range, ticks in TICKS_BY_RANGE.items() if high / low <= max_range)
    ticks = [tick for tick in candidates if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(rows, [shorten_name(name, 44) for name in names])
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    for row, values in enumerate(estimates.to_numpy()):
        axes.text(1.02, row, format_ratio_interval(*values), transform=axes.get_yaxis_transform(), va="center")
    return figure
