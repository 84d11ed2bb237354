"""The fonts, axes, legends and export settings that all figures share."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from omitype.report.colors import get_colors
from omitype.report.formatting import shorten_name
from omitype.report.plots.fonts import register_reduced_font

FIGURE_WIDTH = 7.2  # inches: two columns of a journal
CHARACTER_WIDTH = 0.07  # inches, at the default font size
# More colors cannot be matched to a legend, so subtypes are then named where they are drawn.
MAX_LEGEND_ENTRIES = 10
N_COLORBAR_LEVELS = 25  # each is one vector path
RC_PARAMS: Any = {
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # automatic placement measures every tick label again
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "image.interpolation": "none",
    "text.parse_math": False,  # a $ in a user's name is literal
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "omitype",  # reproducible element ids
    "pdf.fonttype": 42,
    "figure.constrained_layout.w_pad": 0.09,  # the viewer's fonts may be wider
    "figure.constrained_layout.h_pad": 0.07,
    "savefig.dpi": 300,
    "savefig.bbox": "standard",
}
# Without dates, files are reproducible. The SVG is embedded in the page, so its rasterized scatter plots are coarser.
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    ".svg": {"metadata": {"Date": None}, "dpi": 150},
    ".pdf": {"metadata": {"CreationDate": None}},
    ".png": {},
}


@contextmanager
def use_style() -> Iterator[None]:
    """Apply the report's Matplotlib settings temporarily, as a context manager or a decorator.

    Yields
    ------
    None
    """
    with mpl.rc_context(RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # an SVG is rendered with the viewer's fonts
        yield


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Let notebooks display the figure without pyplot."""
        self.savefig(buffer := BytesIO(), format="png", dpi=110)
        return buffer.getvalue()


def create_figure(width: float, height: float) -> Figure:
    """Create an empty figure with constrained layout, which pyplot does not track.

    Parameters
    ----------
    width, height : float
        In inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _NotebookFigure((width, height), layout="constrained")


@use_style()
def save_figure(figure: Figure, paths: Sequence[Path]) -> None:
    """Save a figure in the format of each path's suffix."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)  # otherwise each save draws the figure twice
        figure.set_layout_engine(None)
    for path in paths:
        with mpl.rc_context():
            if path.suffix == ".pdf":
                mpl.rcParams["font.sans-serif"] = register_reduced_font(findfont(FontProperties(family=["sans-serif"])))
            figure.savefig(path, **SAVE_OPTIONS[path.suffix])


def add_legend(figure: Figure, names: Sequence[Any], colors: Sequence[Any], title: str) -> None:
    figure.legend(
        [Patch(color=color) for color in colors],
        [shorten_name(name) for name in names],
        loc="outside right upper",
        title=title,
        alignment="left",
        handlelength=0.9,
        ncols=1 + int(len(names) / (4.5 * figure.get_figheight())),
        columnspacing=1,
    )


def add_colorbar(axes: Axes, mappable: ScalarMappable, label: str, length_inches: float = 1.4) -> None:
    figure: Any = axes.figure
    mappable = ScalarMappable(mappable.norm, mappable.cmap.resampled(N_COLORBAR_LEVELS))
    shrink = min(1, length_inches / figure.get_figheight())
    colorbar = figure.colorbar(
        mappable, ax=axes, label=label, shrink=shrink, aspect=12, pad=0.015, ticks=MaxNLocator(3)
    )
    colorbar.solids.set_rasterized(False)
    colorbar.solids.set_edgecolor("face")


def label_columns(
    axes: Axes, names: Sequence[Any], width_inches: float, positions: Any = None, n_units: int = 0
) -> None:
    """Set the x tick labels of axes that are about this wide, rotated if they would overlap.

    By default, the labels are at 0, 1, …. With `positions`, the axis spans `n_units`.
    """
    texts = [shorten_name(name, 22) for name in names]
    positions = np.arange(len(texts)) if positions is None else positions
    half_widths = CHARACTER_WIDTH * np.array([len(text) + 1 for text in texts]) / 2
    spacings = np.diff(positions) * width_inches / (n_units or max(len(texts), 1))
    has_overlap = (half_widths[1:] + half_widths[:-1] > spacings).any()
    rotation: Any = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if has_overlap else {}
    axes.set_xticks(positions, texts, **rotation)


def label_rows(axes: Axes, texts: Iterable[str], font_size: float) -> None:
    """Label the rows of an image. Text is laid out faster than tick labels."""
    axes.set_yticks([])
    transform = offset_copy(axes.get_yaxis_transform(), axes.get_figure(root=True), x=-3, units="points")
    for row, text in enumerate(texts):
        axes.text(0, row, text, size=font_size, ha="right", va="center_baseline", transform=transform)


def hide_frame(axes: Axes) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def add_subtype_bar(axes: Axes, subtypes: pd.Series, n_rows: float, thickness: float, width_inches: float) -> None:
    """Mark the subtypes below an image of `n_rows` rows, whose columns are these samples in order of subtype."""
    codes, starts, sizes = np.unique(subtypes.cat.codes, return_index=True, return_counts=True)
    spans = list(zip(starts - 0.5, sizes, strict=True))
    axes.broken_barh(spans, (n_rows - 0.5 + thickness / 4, thickness), facecolors=get_colors(codes), linewidth=0)
    axes.set(xlim=(-0.5, len(subtypes) - 0.5), ylim=(n_rows - 0.5 + 1.25 * thickness, -0.5))
    label_subtype_spans(axes, subtypes, width_inches)
    hide_frame(axes)


def label_subtype_spans(axes: Axes, subtypes: pd.Series, width_inches: float) -> None:
    """Name the subtypes on an x axis of these samples in order of subtype, omitting names that would overlap."""
    codes, starts, sizes = np.unique(subtypes.cat.codes, return_index=True, return_counts=True)
    centers, labelled, inches_per_sample = starts + (sizes - 1) / 2, [0], width_inches / len(subtypes)
    for index in range(1, len(codes)):
        if (centers[index] - centers[labelled[-1]]) * inches_per_sample > 0.17:
            labelled.append(index)
    label_columns(axes, subtypes.cat.categories[codes[labelled]], width_inches, centers[labelled], len(subtypes))
    axes.set_xlabel("Samples by subtype")
