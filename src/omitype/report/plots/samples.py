"""Scatter plots, pairwise matrices and silhouettes of the samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from omitype.assess.subtypes import as_subtypes, sample_subtypes, select_samples
from omitype.report.colors import DARK_GRAY, DIVERGING_COLORMAP, get_colors
from omitype.report.formatting import shorten_name
from omitype.report.plots import style

MAX_POINTS = 20_000
# More points are rasterized within the vector figure.
MAX_VECTOR_POINTS = 1_500
MAX_NAMED_SUBTYPES = 60
# The positions at which a subtype's name is tried, in units of its size from the subtype's center.
LABEL_OFFSETS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1)])


@style.use_style()
def embedding(labels: pd.Series, points: pd.DataFrame) -> Figure:
    """Plot an embedding, colored by subtype.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    points : DataFrame of shape (n_samples, 2)
        From `omitype.assess.embed`. At most about 20,000 are drawn.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes, figure = as_subtypes(labels), style.create_figure(style.FIGURE_WIDTH, 5)
    axes, names = figure.subplots(), subtypes.cat.categories[:MAX_NAMED_SUBTYPES]
    coordinates, codes = _draw_points(axes, subtypes, points, points.attrs.get("axes", points.columns), relative_area=1)
    if len(names) > 1 and len(codes):
        _label_clusters(axes, coordinates, codes, names)
    if len(names) <= style.MAX_LEGEND_ENTRIES or any(len(str(name)) > 8 for name in names):
        style.add_legend(figure, names, get_colors(range(len(names))), "Subtype")
    return figure


@style.use_style()
def omic_view(labels: pd.Series, scores: pd.DataFrame | None, matrix: pd.DataFrame, kind: str, title: str) -> Figure:
    """Plot one omic's first two principal components beside its pairwise matrix.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    scores : DataFrame of shape (n_omic_samples, n_components) or None
        None omits the scatter plot.
    matrix : DataFrame
        A square matrix in order of subtype, as from `omitype.assess.similarity`.
    kind : {"similarity", "connectivity"}
        Selects a diverging scale, or one from 0 to 1.
    title : str
        The text above the axes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes = as_subtypes(labels)
    if scores is None or scores.shape[1] < 2:
        figure = style.create_figure(4.4, 3.6)
        first_axes = matrix_axes = figure.subplots()
    else:
        figure = style.create_figure(style.FIGURE_WIDTH + 0.6, 3.6)
        first_axes, matrix_axes = figure.subplots(1, 2)
        _draw_points(first_axes, subtypes, scores, ["Component 1", "Component 2"], relative_area=0.4)
    first_axes.set_title(shorten_name(title, 50))
    _draw_matrix(matrix_axes, subtypes, matrix, kind)
    return figure


@style.use_style()
def plot_separation(labels: pd.Series, silhouette: pd.Series, consensus: pd.DataFrame | None = None) -> Figure:
    """Plot the silhouette widths by subtype, beside the consensus matrix if there is one.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    silhouette : Series
        From `omitype.assess.compute_silhouette`.
    consensus : DataFrame, optional
        A square matrix of values from 0 to 1, in order of subtype.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes = as_subtypes(labels)
    if consensus is None:
        figure = style.create_figure(style.FIGURE_WIDTH, 2.6)
        axes = figure.subplots()
    else:
        figure = style.create_figure(style.FIGURE_WIDTH + 0.6, 3.6)
        axes, matrix_axes = figure.subplots(1, 2)
        _draw_matrix(matrix_axes, subtypes, consensus, "consensus")
    ordered = select_samples(subtypes, silhouette.sort_values(ascending=False).index).sort_values(kind="stable")
    codes, widths = ordered.cat.codes.to_numpy(), silhouette.loc[ordered.index].to_numpy()
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        axes.stairs(widths[rows], np.append(rows, rows[-1] + 1) - 0.5, fill=True, color=get_colors(code))
    axes.axhline(widths.mean(), color=DARK_GRAY, linestyle="--", linewidth=0.8)
    axes.set(xlim=(-0.5, len(codes) - 0.5), ylabel="Silhouette width")
    style.label_subtype_spans(axes, ordered, 6.3 if consensus is None else 2.9)
    return figure


def _draw_matrix(axes: Axes, subtypes: pd.Series, matrix: pd.DataFrame, kind: str) -> None:
    values = matrix.to_numpy()
    if kind == "similarity":
        limit = max(np.quantile(abs(values), 0.98), 0.01)
        image = axes.imshow(values, DIVERGING_COLORMAP, vmin=-limit, vmax=limit, aspect="auto")
    else:
        image = axes.imshow(values, "Greys", vmin=0, vmax=1, aspect="auto")
    style.add_subtype_bar(axes, select_samples(subtypes, matrix.index), len(matrix), len(matrix) / 30, 2.9)
    axes.set_yticks([])
    style.add_colorbar(axes, image, kind.capitalize())


def _draw_points(
    axes: Axes, subtypes: pd.Series, points: pd.DataFrame, axis_titles: Sequence[str], relative_area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the first two columns of `points`, and return the drawn coordinates and subtype codes."""
    sample = sample_subtypes(select_samples(subtypes, points.index), MAX_POINTS).sample(frac=1, random_state=0)
    codes, coordinates = sample.cat.codes.to_numpy(), points.iloc[:, :2].loc[sample.index].to_numpy()
    marker_size = np.sqrt(np.clip(relative_area * 12_000 / max(len(codes), 1), 1.5, 12 + 14 * relative_area))
    is_dense = len(codes) > MAX_VECTOR_POINTS
    # Markers of one color render far faster than a scatter collection. Layers keep any subtype from hiding the others.
    for layer in np.array_split(np.arange(len(codes)), 3 if is_dense else 1):
        for code in np.unique(codes[layer]):
            x, y = coordinates[layer[codes[layer] == code]].T
            axes.plot(x, y, "o", color=get_colors(code), markersize=marker_size, mew=0, alpha=0.8, rasterized=is_dense)
    axes.set(xticks=[], yticks=[], xlabel=axis_titles[0], ylabel=axis_titles[1])
    return coordinates, codes


def _label_clusters(axes: Axes, coordinates: np.ndarray, codes: np.ndarray, names: pd.Index) -> None:
    line_size = 0.04 * np.maximum(np.ptp(coordinates, axis=0), 1e-9)
    positions: list[np.ndarray] = []
    for code in np.unique(codes[codes < len(names)]):
        members, name = coordinates[codes == code], shorten_name(names[code], 14)
        # The median itself may lie in a gap between two parts of the subtype.
        center = members[np.linalg.norm(members - np.median(members, axis=0), axis=1).argmin()]
        label_size = line_size * (0.3 + 0.3 * len(name), 1)
        candidates = center + label_size * LABEL_OFFSETS
        is_free = [all((abs(point - other) >= label_size).any() for other in positions) for point in candidates]
        positions.append(candidates[np.argmax(is_free)])
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": get_colors(code), "alpha": 0.85}
        x, y = positions[-1]
        axes.text(x, y, name, size=8, ha="center", va="center", bbox=box, in_layout=False)
    axes.margins(0.06)
