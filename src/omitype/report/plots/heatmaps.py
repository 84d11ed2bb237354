"""Heatmaps of the markers: one omic's, and all omics' below clinical tracks."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from omitype.assess.subtypes import align_rows, as_subtypes, select_samples
from omitype.clinical.categories import as_categories
from omitype.data.sample_ids import merge_ids
from omitype.report.colors import CATEGORY_PALETTE, DARK_GRAY, DIVERGING_COLORMAP, get_colors
from omitype.report.formatting import format_number, shorten_name
from omitype.report.plots import style

MAX_Z_SCORE = 2.5
# Discrete calls are clipped at this distance from the neutral one: deep deletion and amplification.
MAX_CALL_DEVIATION = 2
DIPLOID_COPY_NUMBER = 2
MISSING_COLOR = "#b9bec4"
# The multi-omic heatmap has at most this many rows of markers, and this many pixel rows for each track.
MAX_MARKER_ROWS = 160
TRACK_HEIGHT = 4
NUMERIC_COLORMAPS = ("Greens", "Purples", "Oranges", "Greys")

# Maps the labels of a legend to their colors.
type Legend = dict[str, Any]


@style.use_style()
def marker_heatmap(labels: pd.Series, values: pd.DataFrame, *, title: str = "") -> Figure:
    """Plot features as z-scores, or discrete calls on their own scale, with the samples in order of subtype.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    values : DataFrame of shape (n_displayed_samples, n_features)
        From `omitype.assess.marker_values`. If ``attrs["is_discrete"]`` is True, the neutral call is white: 2 for
        absolute copy number, and otherwise 0.
    title : str, default=""
        The text above the axes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes = select_samples(as_subtypes(labels), values.index).sort_values(kind="stable")
    pixels, legend = _render_omic(values, subtypes.index)
    n_features = len(pixels)
    figure = style.create_figure(style.FIGURE_WIDTH, max(2, 1 + 0.125 * n_features))
    axes = figure.subplots()
    axes.imshow(pixels, aspect="auto")
    style.add_subtype_bar(axes, subtypes, n_features, min(1, n_features / 10), 5.3)
    style.label_rows(axes, map(shorten_name, values.columns), 7)
    axes.set_title(shorten_name(title, 60))
    if legend:
        style.add_legend(figure, list(legend), list(legend.values()), "Call")
    else:
        style.add_colorbar(axes, _create_z_score_scale(), "z-score")
    return figure


@style.use_style()
def plot_multi_omic_heatmap(
    labels: pd.Series, values: Mapping[str, pd.DataFrame], tracks: pd.DataFrame | None = None
) -> Figure:
    """Plot the markers of all omics below clinical tracks, with one column for each sample.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    values : mapping of str to DataFrame of shape (n_displayed_samples, n_features)
        By omic, as from `omitype.assess.marker_values`. A sample that lacks an omic is gray there.
    tracks : DataFrame of shape (n_samples, n_variables), optional
        Clinical variables by sample id. Columns of floats get a continuous scale.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes = select_samples(as_subtypes(labels), merge_ids([table.index for table in values.values()]))
    is_missing = [~subtypes.index.isin(table.index) for table in reversed(list(values.values()))]
    subtypes = subtypes.iloc[np.lexsort([*is_missing, subtypes.cat.codes])]
    samples, codes = subtypes.index, subtypes.cat.codes.to_numpy()
    panels = [("Subtype", _tile_track(to_rgba_array(get_colors(codes))))]
    legends: list[tuple[str, Legend]] = []
    for index, (name, column) in enumerate({} if tracks is None else align_rows(tracks, samples).items()):
        colors, legend = _render_track(column, index)
        panels.append((str(name), _tile_track(colors)))
        legends.append((str(name), legend))
    for name, table in values.items():
        n_rows = min(table.shape[1], max(MAX_MARKER_ROWS // len(values), TRACK_HEIGHT))
        pixels, legend = _render_omic(table.iloc[:, np.linspace(0, table.shape[1] - 1, n_rows).astype(int)], samples)
        panels.append((name, np.repeat(pixels, -(-TRACK_HEIGHT // n_rows), axis=0)))
        if legend and legend not in [other for _, other in legends]:
            legends.append((name, legend))
    if not all(table.attrs.get("is_discrete") for table in values.values()):
        z_scores = (MAX_Z_SCORE, 0, -MAX_Z_SCORE)
        legends.append(("z-score", {format_number(z): _create_z_score_scale().to_rgba(z) for z in z_scores}))
    image = np.concatenate([np.pad(pixels, ((0, 1), (0, 0), (0, 0)), constant_values=1) for _, pixels in panels])
    heights = np.array([len(pixels) + 1 for _, pixels in panels])
    figure = style.create_figure(style.FIGURE_WIDTH + 1.6, max(3.5, 1 + 0.036 * len(image)))
    axes = figure.subplots()
    axes.imshow(image, aspect="auto")
    axes.vlines(np.flatnonzero(np.diff(codes)) + 0.5, -0.5, len(image) - 0.5, colors="white", linewidth=1)
    axes.set_yticks(heights.cumsum() - heights / 2 - 1, [shorten_name(name, 22) for name, _ in panels], size=8)
    axes.set_ylim(len(image) - 0.5, -0.5)
    style.label_subtype_spans(axes, subtypes, 5.5)
    style.hide_frame(axes)
    _add_grouped_legend(figure, legends)
    return figure


def _create_z_score_scale() -> Any:
    colormap = mpl.colormaps[DIVERGING_COLORMAP].with_extremes(bad=MISSING_COLOR)
    return ScalarMappable(Normalize(-MAX_Z_SCORE, MAX_Z_SCORE), colormap)


def _render_omic(values: pd.DataFrame, samples: pd.Index) -> tuple[np.ndarray, Legend]:
    """Return RGBA pixels, features × samples, and a legend if the values are discrete."""
    matrix, scale = align_rows(values, samples).to_numpy(float).T, _create_z_score_scale()
    if not values.attrs.get("is_discrete"):
        observed = np.ma.masked_invalid(matrix)
        deviations = observed.std(axis=1, keepdims=True).clip(1e-12)
        return scale.to_rgba((observed - observed.mean(axis=1, keepdims=True)) / deviations), {}
    levels = np.unique(matrix[np.isfinite(matrix)])
    if np.isin(levels, (0, 1)).all():
        legend: Legend = {"1": to_rgba(DARK_GRAY), "0": scale.to_rgba(0)}
        return np.where((matrix == 1)[..., None], legend["1"], scale.to_rgba(matrix * 0)), legend
    is_absolute = levels[0] >= 0 and (levels[-1] > DIPLOID_COPY_NUMBER or np.nanmedian(matrix) == DIPLOID_COPY_NUMBER)
    neutral = DIPLOID_COPY_NUMBER if is_absolute else 0
    low, high = neutral - MAX_CALL_DEVIATION, neutral + MAX_CALL_DEVIATION
    scale.set_clim(low - 0.4, high + 0.4)
    prefixes = {high: "≥ " * bool(levels[-1] > high), low: "≤ " * bool(levels[0] < low)}
    legend = {
        prefixes.get(level, "") + format_number(level): scale.to_rgba(level)
        for level in np.unique(levels.clip(low, high))[::-1]
    }
    return scale.to_rgba(matrix.clip(low, high)), legend


def _render_track(values: pd.Series, track_index: int) -> tuple[np.ndarray, Legend]:
    """Return each sample's RGBA color, and the legend."""
    if values.dtype.kind == "f" and values.notna().any():
        low, high = values.quantile([0.02, 0.98])
        colormap = mpl.colormaps[NUMERIC_COLORMAPS[track_index % len(NUMERIC_COLORMAPS)]]
        scale: Any = ScalarMappable(
            Normalize(low - 0.1 * (high - low), high), colormap.with_extremes(bad=MISSING_COLOR)
        )
        return scale.to_rgba(values.to_numpy()), {format_number(value): scale.to_rgba(value) for value in (high, low)}
    categorical = as_categories(values).cat.remove_unused_categories()
    levels = categorical.cat.categories
    n_colors = len(CATEGORY_PALETTE)
    if len(levels) > n_colors:
        levels = levels[levels.isin(categorical.value_counts().index[: n_colors - 1])]
    legend = dict(zip(map(str, levels), CATEGORY_PALETTE, strict=False))
    if len(levels) < len(categorical.cat.categories):
        legend[f"{len(categorical.cat.categories) - len(levels)} others"] = CATEGORY_PALETTE[-1]
    colors = to_rgba_array(CATEGORY_PALETTE)[levels.get_indexer(categorical.astype(object))]
    colors[categorical.isna()] = to_rgba(MISSING_COLOR)
    return colors, legend


def _tile_track(colors: np.ndarray) -> np.ndarray:
    return np.repeat(colors[None], TRACK_HEIGHT, axis=0)


def _add_grouped_legend(figure: Figure, legends: list[tuple[str, Legend]]) -> None:
    """Add one legend, in which entries without a patch title and separate the groups."""
    handles, texts = [], []
    for title, legend in legends:
        patches = [Patch(facecolor=color, edgecolor="#999999", lw=0.3) for color in legend.values()]
        handles += [Patch(visible=False), *patches, Patch(visible=False)]
        texts += [f"{shorten_name(title, 20)}:", *(shorten_name(label, 20) for label in legend), ""]
    n_columns = 1 + int(len(texts) / (6.3 * figure.get_figheight()))
    options: Any = {"fontsize": 7.5, "handlelength": 0.9, "labelspacing": 0.3, "columnspacing": 0.8}
    figure.legend(handles, texts, loc="outside right upper", ncols=n_columns, **options)
