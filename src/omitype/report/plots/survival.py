"""Kaplan–Meier curves."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from omitype.assess.follow_up import UNITS_PER_YEAR
from omitype.report.colors import DARK_GRAY, get_colors
from omitype.report.formatting import shorten_name
from omitype.report.plots import style

# The steps and censoring marks that can be resolved along a full-size axis.
RESOLUTION = 400
MAX_CURVES_WITH_BANDS = 4
MAX_LEGEND_NAME_LENGTH = 14
PANELS_PER_ROW = 6


@style.use_style()
def kaplan_meier(curves: pd.DataFrame, *, unit: str | None = None, title: str = "") -> Figure:
    """Plot Kaplan–Meier curves with the numbers at risk. More than ten subtypes get a panel each.

    Parameters
    ----------
    curves : DataFrame
        From `omitype.assess.survival_curves`.
    unit : {"days", "weeks", "months", "years"}, optional
        The unit of the times. Follow-up of two years or more is shown in years.
    title : str, default=""
        The text above the axes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if unit is not None and curves["time"].max() >= 2 * UNITS_PER_YEAR[unit]:
        curves, unit = curves.assign(time=curves["time"] / UNITS_PER_YEAR[unit]), "years"
    curves_by_code = dict(list(curves.groupby(curves["subtype"].cat.codes)))
    plot = _plot_panels if len(curves_by_code) > style.MAX_LEGEND_ENTRIES else _plot_overlaid
    return plot(curves_by_code, curves["time"].max() or 1, (unit or "time").capitalize(), title)


def _plot_overlaid(curves_by_code: dict[int, pd.DataFrame], max_time: float, x_label: str, title: str) -> Figure:
    n_curves, times = len(curves_by_code), _choose_ticks(max_time, 8)
    figure = style.create_figure(style.FIGURE_WIDTH, 4.1 + 0.18 * n_curves)
    axes, table_axes = figure.subplots(2, height_ratios=[3.2, 0.18 * n_curves])
    for row, (code, curve) in enumerate(curves_by_code.items()):
        _draw_curve(axes, curve, get_colors(code), max_time, has_band=n_curves <= MAX_CURVES_WITH_BANDS)
        for time, count in zip(times, _count_at_risk(curve, times), strict=True):
            table_axes.text(time, row, f"{count:,}", ha="center", va="center", size=8, in_layout=False)
    x_limits = (-0.06 * max_time, 1.03 * max_time)
    axes.set(xlim=x_limits, ylim=(0, 1.02), xticks=times, xlabel=x_label, ylabel="Survival", title=title)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    names, colors = [curve["subtype"].iloc[0] for curve in curves_by_code.values()], get_colors(list(curves_by_code))
    table_axes.scatter([x_limits[0]] * n_curves, range(n_curves), c=colors, marker="s", s=30, lw=0, clip_on=False)
    table_axes.set(xlim=x_limits, ylim=(n_curves - 0.5, -0.5), xticks=[])
    table_axes.set_yticks(range(n_curves), map(shorten_name, names))
    table_axes.set_title("Number at risk", size=9)
    style.hide_frame(table_axes)
    table_axes.tick_params(pad=7)
    if max(len(str(name)) for name in names) <= MAX_LEGEND_NAME_LENGTH:  # otherwise the table serves as the legend
        style.add_legend(figure, names, colors, "Subtype")
    return figure


def _plot_panels(curves_by_code: dict[int, pd.DataFrame], max_time: float, x_label: str, title: str) -> Figure:
    """Draw all panels at offsets in one Axes, which is many times faster than an Axes for each."""
    n_rows = -(-len(curves_by_code) // PANELS_PER_ROW)
    figure = style.create_figure(style.FIGURE_WIDTH + 1, 0.8 + 1.35 * n_rows)
    axes, times = figure.subplots(), _choose_ticks(max_time, 4)
    x_step, y_step = 1.25 * max_time, -1.55
    for index, (code, curve) in enumerate(curves_by_code.items()):
        x, y = x_step * (index % PANELS_PER_ROW), y_step * (index // PANELS_PER_ROW)
        _draw_curve(axes, curve, get_colors(code), max_time, has_band=True, origin=(x, y), relative_size=0.2)
        axes.plot([x, x, x + max_time], [y + 1, y, y], color=DARK_GRAY, linewidth=0.6)
        axes.text(x, y + 1.06, shorten_name(curve["subtype"].iloc[0], 18), in_layout=False)
        for time, count in zip(times, _count_at_risk(curve, times), strict=True):
            axes.text(x + time, y - 0.06, f"{count:,}", ha="center", va="top", size=7, in_layout=False)
    x_ticks = (np.arange(PANELS_PER_ROW)[:, None] * x_step + times).ravel()
    axes.set_xticks(x_ticks, [f"{time:,g}" for time in times] * PANELS_PER_ROW, size=8)
    axes.set_yticks((np.arange(n_rows)[:, None] * y_step + [0, 1]).ravel(), ["0%", "100%"] * n_rows)
    axes.set(
        xlim=(-0.12 * max_time, PANELS_PER_ROW * x_step - 0.15 * max_time), ylim=((n_rows - 1) * y_step - 0.25, 1.3)
    )
    axes.set(xlabel=f"{x_label}, with the number at risk under each panel", ylabel="Survival", title=title)
    style.hide_frame(axes)
    return figure


def _draw_curve(
    axes: Axes,
    curve: pd.DataFrame,
    color: str,
    max_time: float,
    *,
    has_band: bool,
    origin: tuple[float, float] = (0, 0),
    relative_size: float = 1,
) -> None:
    resolution = RESOLUTION * relative_size
    x_pixels, y_pixels = ((values * resolution).round() for values in (curve["time"] / max_time, curve["survival"]))
    points = curve[["time", "survival", "low", "high"]] + [origin[0], *[origin[1]] * 3]
    steps = points[~x_pixels.duplicated(keep="last") | ~y_pixels.duplicated()]
    # The extra first point shows the drop at time 0, if there is one.
    times, survival = np.r_[steps["time"].iloc[0], steps["time"]], np.r_[origin[1] + 1, steps["survival"]]
    axes.step(times, survival, where="post", color=color, linewidth=1.4)
    if has_band:
        axes.fill_between(steps["time"], steps["low"], steps["high"], step="post", color=color, alpha=0.13, lw=0)
    if len(censored := points[curve["censored"] > 0]) <= resolution:
        axes.plot(censored["time"], censored["survival"], "|", color=color, markersize=4, markeredgewidth=0.7)


def _choose_ticks(max_time: float, max_intervals: int) -> np.ndarray:
    times = np.asarray(MaxNLocator(max_intervals, steps=[1, 2, 5, 10]).tick_values(0, max_time))
    return times[(times >= 0) & (times <= max_time)]


def _count_at_risk(curve: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    return np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], times - 1e-9 * times.max())]
