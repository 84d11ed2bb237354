"""Enrichment of mutations and gene sets."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from omitype.assess.mutations import UNTESTED
from omitype.assess.permutation import ALPHA
from omitype.assess.subtypes import as_subtypes, select_samples
from omitype.report.colors import CATEGORY_PALETTE, DIVERGING_COLORMAP, get_colors
from omitype.report.formatting import format_gene_set, shorten_name
from omitype.report.plots import style

WILD_TYPE_COLOR = "#e4e7ea"
MAX_LABELLED_GENES = 10
MAX_GENE_SETS = 24


@style.use_style()
def oncoprint(labels: pd.Series, effects: pd.DataFrame) -> Figure:
    """Plot each sample's mutations, with the samples in order of subtype and then of their mutations.

    Parameters
    ----------
    labels : Series of shape (n_samples,)
        Subtypes by sample id.
    effects : DataFrame of shape (n_sequenced, n_genes)
        From `omitype.assess.mutation_matrix`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes = select_samples(as_subtypes(labels), effects.index)
    is_untested = (effects.loc[subtypes.index] == UNTESTED).to_numpy()
    effects = effects.loc[subtypes.index].astype(object).mask(is_untested)
    order = np.lexsort([*effects.isna().to_numpy().T[::-1], subtypes.cat.codes])
    cells = pd.Series(effects.to_numpy(object)[order].T.ravel())
    kinds = cells.value_counts().index
    names = [str(kind).replace("_", " ") for kind in kinds]
    if len(kinds) > len(CATEGORY_PALETTE):
        names = [*names[: len(CATEGORY_PALETTE) - 1], "Other"]
    codes = np.minimum(kinds.get_indexer(cells), len(names) - 1).reshape(effects.shape[::-1])
    colors, n_genes = CATEGORY_PALETTE[: len(names)], len(codes)
    figure = style.create_figure(style.FIGURE_WIDTH + 1.6, max(2.4, 0.9 + 0.19 * n_genes))
    axes, colormap = figure.subplots(), ListedColormap([WILD_TYPE_COLOR, *colors])
    axes.imshow(
        np.ma.array(codes, mask=is_untested[order].T), colormap, vmin=-1.5, vmax=len(names) - 0.5, aspect="auto"
    )
    axes.hlines(np.arange(n_genes + 1) - 0.5, -0.5, len(order) - 0.5, colors="white", linewidth=2)
    axes.vlines(np.flatnonzero(np.diff(subtypes.cat.codes.iloc[order])) + 0.5, -0.5, n_genes - 0.5, colors="white")
    style.add_subtype_bar(axes, subtypes.iloc[order], n_genes, min(0.7, n_genes / 12), 6)
    frequencies = effects.notna().sum() / np.maximum((~is_untested).sum(axis=0), 1)
    axes.set_yticks(
        range(n_genes), [f"{shorten_name(gene)}  {share:.0%}" for gene, share in frequencies.items()], size=8
    )
    legend = dict(zip(names, colors, strict=True)) | {"None found": WILD_TYPE_COLOR}
    if is_untested.any():
        legend[f"{UNTESTED} (blank)"] = "white"
    style.add_legend(figure, list(legend), list(legend.values()), "Mutation")
    return figure


@style.use_style()
def mutation_counts(enrichment: pd.DataFrame, subtype: Any) -> Figure:
    """Plot each gene's mutated patients in one subtype against those in the other subtypes.

    Parameters
    ----------
    enrichment : DataFrame
        From `omitype.assess.mutation_enrichment`.
    subtype : object
        The subtype of the y axis.

    Returns
    -------
    matplotlib.figure.Figure
    """
    genes = enrichment[enrichment["subtype"] == subtype]
    counts = genes[["mutated_in_rest", "mutated"]].to_numpy()
    n_rest, n_subtype = genes[["sequenced_in_rest", "sequenced"]].max()
    figure = style.create_figure(5.4, 4.2)
    axes, upper_limits = figure.subplots(), counts.max(axis=0) * (1.15, 1.1) + 1
    axes.plot([0, n_rest], [0, n_subtype], "--", color="#999999", linewidth=0.8, zorder=0)
    is_enriched = (genes["q_value"] < ALPHA).to_numpy()
    for mask, color in ((~is_enriched, "#b5bac0"), (is_enriched, get_colors(genes["subtype"].cat.codes.iloc[0]))):
        axes.plot(*np.unique(counts[mask], axis=0).T, "o", color=color, markersize=5.5, markeredgewidth=0)
    positions, labelled_rows = counts / upper_limits, list[int]()
    for row in np.lexsort([-positions.sum(axis=1), ~is_enriched])[:MAX_LABELLED_GENES]:
        if (abs(positions[row] - positions[labelled_rows]) > (0.12, 0.035)).any(axis=1).all():
            labelled_rows.append(row)
            axes.annotate(
                shorten_name(genes["gene"].iloc[row], 16), counts[row], (3, 3), textcoords="offset points", size=8
            )
    axes.set(xlim=np.array([-0.03, 1]) * upper_limits[0], ylim=np.array([-0.03, 1]) * upper_limits[1])
    axes.set_xlabel(f"Patients with a mutation, of {n_rest:,} in the other subtypes")
    axes.set_ylabel(f"Patients with a mutation, of {n_subtype:,} in subtype {shorten_name(subtype, 16)}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


@style.use_style()
def pathways(enrichment: pd.DataFrame, *, title: str = "") -> Figure:
    """Plot the normalized enrichment of each subtype's strongest gene sets.

    Parameters
    ----------
    enrichment : DataFrame
        One omic's rows of `omitype.assess.pathway_enrichment`.
    title : str, default=""
        The text above the axes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    subtypes = enrichment["subtype"].unique()
    ranked = enrichment.sort_values("p_value", kind="stable")
    ranks = ranked.groupby("subtype", observed=True).cumcount()
    gene_sets = ranked["gene_set"].iloc[np.argsort(ranks, kind="stable")].unique()[:MAX_GENE_SETS]
    scores, q_values = (
        enrichment.pivot(index="gene_set", columns="subtype", values=column).loc[gene_sets, subtypes].to_numpy(float)
        for column in ("nes", "q_value")
    )
    scores = np.nan_to_num(scores)
    order = np.lexsort([-scores.max(axis=1), scores.argmax(axis=1)])
    matrix_width = len(subtypes) * (0.4 if len(subtypes) <= style.MAX_LEGEND_ENTRIES else 0.2)
    figure = style.create_figure(4.2 + matrix_width, max(2.2, 1.1 + 0.18 * len(gene_sets)))
    axes, limit = figure.subplots(), max(abs(scores).max(), 3)
    image = axes.imshow(scores[order], DIVERGING_COLORMAP, vmin=-limit, vmax=limit, aspect="auto")
    y, x = np.nonzero(q_values[order] < ALPHA)
    axes.plot(x, y, "o", color="white", markeredgecolor="black", markeredgewidth=0.6, markersize=4)
    axes.set_yticks(range(len(order)), [shorten_name(format_gene_set(name), 44) for name in gene_sets[order]], size=8)
    style.label_columns(axes, subtypes, matrix_width)
    axes.set(xlabel="Subtype", title=shorten_name(title, 30))
    style.hide_frame(axes)
    style.add_colorbar(axes, image, "Normalized enrichment")
    return figure
