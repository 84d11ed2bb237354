"""The subtype tree as a dendrogram, beside the evidence for each split."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.figure import Figure

from omitype.base.tree import TreeNode
from omitype.report.colors import DARK_GRAY, LIGHT_GRAY, get_colors
from omitype.report.formatting import MISSING_VALUE, format_decimal, format_p_value, shorten_name
from omitype.report.plots import style

# The x coordinates of the leaves, and of the right edge of each column of text.
LEAF_X = 0.36
COLUMN_X = {"Samples": 0.62, "Split": 0.75, "p": 0.89, "Stability": 1.0}
UNUSED_SPLIT_COLOR = "#8b9299"


@style.use_style()
def plot_tree(tree: Sequence[TreeNode], subtypes: pd.Index) -> Figure:
    """Plot the subtype tree down to the reported subtypes, with each split's kind, p-value and stability.

    Parameters
    ----------
    tree : sequence of TreeNode
        A result's ``tree``.
    subtypes : Index
        All subtypes in order, which determines their colors.

    Returns
    -------
    matplotlib.figure.Figure
    """
    children = {
        node.node: [child for child in tree if child.parent == node.node and len(node.subtypes) > 1] for node in tree
    }

    def iter_in_order(node: TreeNode, depth: int) -> Iterator[tuple[TreeNode, int]]:
        for child in children[node.node][:1]:
            yield from iter_in_order(child, depth + 1)
        yield node, depth
        for child in children[node.node][1:]:
            yield from iter_in_order(child, depth + 1)

    rows = list(iter_in_order(next(node for node in tree if node.parent is None), 0))
    max_depth = max(depth for _, depth in rows) or 1
    positions = {
        node.node: (LEAF_X * depth / max_depth if children[node.node] else LEAF_X, row)
        for row, (node, depth) in enumerate(rows)
    }
    figure = style.create_figure(style.FIGURE_WIDTH, 0.45 + 0.2 * len(rows))
    axes = figure.subplots()
    for heading, x in COLUMN_X.items():
        axes.text(x, -1, heading, ha="right", va="center", in_layout=False)
    for node, _ in rows:
        x, y = positions[node.node]
        for child in children[node.node]:
            child_x, child_y = positions[child.node]
            line_style = "-" if node.kind == "distinct" else "--"
            axes.plot([x, x, child_x], [y, child_y, child_y], line_style, color=DARK_GRAY, linewidth=1)
        if children[node.node]:
            axes.plot([x, COLUMN_X["Samples"] - 0.08], [y, y], color=LIGHT_GRAY, linewidth=0.5, zorder=0)
            axes.plot(x, y, "o", color=DARK_GRAY, markersize=4)
        else:
            code = subtypes.get_indexer(node.subtypes[:1])[0] if node.subtypes else -1
            axes.plot(x, y, "s", color=get_colors(code) if code >= 0 else UNUSED_SPLIT_COLOR, markersize=8, zorder=3)
            axes.text(x + 0.02, y, shorten_name(", ".join(map(str, node.subtypes)), 16), va="center", in_layout=False)
        split_color = DARK_GRAY if children[node.node] else UNUSED_SPLIT_COLOR
        for (heading, column_x), text in zip(COLUMN_X.items(), _format_node(node), strict=False):
            color = DARK_GRAY if heading == "Samples" else split_color
            axes.text(column_x, y, text, ha="right", va="center", size=8, color=color, in_layout=False)
    axes.axhline(-0.5, color=DARK_GRAY, linewidth=0.6, xmin=COLUMN_X["Samples"] - 0.08)
    axes.set(xlim=(-0.01, 1.01), ylim=(len(rows) - 0.5, -1.5))
    axes.set_axis_off()
    return figure


def _format_node(node: TreeNode) -> list[str]:
    if node.kind is None:
        return [f"{node.n_samples:,}"]
    p_value = MISSING_VALUE if node.p_value is None else format_p_value(node.p_value)
    stability = MISSING_VALUE if node.stability is None else format_decimal(node.stability)
    return [f"{node.n_samples:,}", node.kind, p_value, stability]
