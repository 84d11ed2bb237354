"""The hierarchy of the subtypes, with the evidence for each split."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from omitype.assess.assessment import Assessment
from omitype.base.tree import TreeNode
from omitype.report import formatting
from omitype.report.page import Page
from omitype.report.plots import tree as plots
from omitype.report.sections import Summary

TITLE = "Subtype tree"


def build_section(page: Page, assessment: Assessment, summary: Summary) -> None:
    tree = assessment.result.tree
    if len(tree) < 2:
        return
    table = pd.DataFrame(map(asdict, tree)).astype({"parent": "Int64", "n_clusters": "Int64"})
    page.export_table("tree", table.assign(subtypes=[" | ".join(map(str, node.subtypes)) for node in tree]))
    page.add_paragraph(
        "A distinct split has a gap in the density between its branches. A continuum split divides a gradient.",
        _describe_gaps(tree),
    )
    caption = (
        "Each split's fitted samples, kind, p-value against one population and stability. Solid lines are "
        "distinct splits, and dashed lines are not. Gray values describe a subtype's next split, not made."
    )
    page.add_figure("tree", caption, plots.plot_tree, tree, assessment.subtypes.cat.categories)


def _describe_gaps(tree: Sequence[TreeNode]) -> str:
    splits = [node for node in tree if len(node.subtypes) > 1]
    if not any(node.kind == "distinct" for node in splits):
        return "No split between the reported subtypes has a gap."
    contiguous = dict.fromkeys(name for node in splits if node.kind != "distinct" for name in node.subtypes)
    if not contiguous:
        return "A gap separates each subtype from all others."
    isolated = [name for name in splits[0].subtypes if name not in contiguous]
    if not isolated:
        return "Gaps separate groups of subtypes, but no single subtype from all others."
    if len(contiguous) < len(isolated):
        return f"A gap separates each subtype from all others, except {formatting.format_list(contiguous, 20)}."
    return f"A gap separates subtype{'s' * (len(isolated) > 1)} {formatting.format_list(isolated, 20)} from all others."
