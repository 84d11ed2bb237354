"""The figures of validate, train and compare."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from omitype import report
from omitype.report.formatting import shorten_name
from omitype.report.plots.style import FIGURE_WIDTH, label_columns

TEXT_COLOR, REFERENCE_COLOR = "#333333", "#aab0b8"
MAX_HEATMAP_FEATURES = 40


@report.use_style()
def plot_replication(replication: pd.DataFrame) -> Figure:
    """Plot each subtype's share of both cohorts, and its in-group proportion against the null."""
    figure, rows = report.create_figure(FIGURE_WIDTH, 1.3 + 0.32 * len(replication)), np.arange(len(replication))
    size_axes, test_axes = figure.subplots(1, 2, sharey=True)
    colors, fractions = report.get_colors(rows), replication["n_samples"] / replication["n_samples"].sum()
    size_axes.barh(rows - 0.2, replication["discovery_fraction"], 0.36, color=REFERENCE_COLOR)
    size_axes.barh(rows + 0.2, fractions, 0.36, color=colors)
    size_axes.set_yticks(rows, map(shorten_name, replication.index))
    size_axes.set(title="Share at discovery (grey) and validation", ylim=(len(rows) - 0.4, -0.6))
    size_axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    null, observed = replication["null_in_group_proportion"], replication["in_group_proportion"]
    test_axes.hlines(rows, null, observed, colors=REFERENCE_COLOR)
    test_axes.scatter(null, rows, color=REFERENCE_COLOR, marker="|", s=90)
    test_axes.scatter(
        observed, rows, c=np.where(replication["replicated"], colors, "white"), edgecolors=colors, zorder=3
    )
    test_axes.set(title="In-group proportion and its null (grey)")
    return figure


@report.use_style()
def plot_marker_effects(effects: pd.DataFrame, subtypes: pd.Index) -> Figure:
    """Plot the effects of each subtype's strongest markers in both cohorts, side by side."""
    marker_count = max(1, MAX_HEATMAP_FEATURES // len(subtypes))
    ranked = effects.sort_values("discovery", ascending=False)
    markers = pd.concat(ranked[ranked["subtype"] == subtype].head(marker_count) for subtype in subtypes)
    keys = pd.MultiIndex.from_frame(markers[["omic", "feature"]].drop_duplicates()[:MAX_HEATMAP_FEATURES])
    figure = report.create_figure(FIGURE_WIDTH, 1.6 + 0.14 * len(keys))
    panels, limit = figure.subplots(1, 2, sharey=True), markers["discovery"].abs().max()
    for axes, cohort in zip(panels, ("discovery", "validation"), strict=True):
        table = effects.pivot(index=["omic", "feature"], columns="subtype", values=cohort).reindex(
            keys, columns=subtypes
        )
        image = axes.imshow(table, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        axes.set_title(cohort.capitalize())
        label_columns(axes, subtypes, FIGURE_WIDTH / 3)
    has_one_omic = effects["omic"].nunique() == 1
    names = [shorten_name(feature if has_one_omic else f"{feature} ({omic})") for omic, feature in keys]
    panels[0].set_yticks(range(len(keys)), names, fontsize=7)
    figure.colorbar(image, ax=panels, shrink=0.4, label="Difference from the other samples (SD)")
    return figure


@report.use_style()
def plot_accuracy_curve(curve: pd.DataFrame, panel_size: int, majority_accuracy: float) -> Figure:
    """Plot the cross-validated accuracy against the panel size."""
    figure, panels = report.create_figure(0.8 * FIGURE_WIDTH, 3), curve.iloc[:-1]
    axes = figure.subplots()
    axes.axvline(panel_size, color="#e8eaed", linewidth=8, zorder=0)
    axes.axhline(curve["accuracy"].iloc[-1], color=TEXT_COLOR, linestyle="--", linewidth=1, label="All features")
    axes.axhline(majority_accuracy, color=REFERENCE_COLOR, linestyle=":", label="Largest subtype")
    axes.errorbar(panels.index, panels["accuracy"], panels["standard_error"], fmt="o-", color=report.PALETTE[0])
    axes.set(xscale="log", xlabel="Features in the panel", ylabel="Cross-validated accuracy", xticks=panels.index)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.minorticks_off()
    figure.legend(loc="outside right upper")
    return figure


@report.use_style()
def plot_comparison(table: pd.DataFrame, agreement: pd.DataFrame) -> Figure:
    """Plot the labellings' pairwise agreement beside their stability, silhouette and survival."""
    measures = {
        "Stability": table["stability"],
        "Silhouette": table["silhouette"],
        "Survival, −log10 p": -np.log10(table["survival_p_value"]),
    }
    measures = {title: values for title, values in measures.items() if values.notna().any()}
    figure, rows = report.create_figure(FIGURE_WIDTH + 1.2, 1.5 + 0.4 * len(table)), np.arange(len(table))
    ratios = [2] + [1] * len(measures)
    matrix_axes, *panels = figure.subplots(1, len(ratios), sharey=True, width_ratios=ratios, squeeze=False)[0]
    matrix_axes.imshow(agreement, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), ari in np.ndenumerate(agreement):
        color = "white" if ari > 0.6 else TEXT_COLOR
        matrix_axes.text(column, row, report.format_decimal(ari), ha="center", va="center", color=color, fontsize=7)
    matrix_axes.set_yticks(rows, map(shorten_name, table.index))
    matrix_axes.set_title("Adjusted Rand index")
    label_columns(matrix_axes, table.index, FIGURE_WIDTH / 3)
    for axes, (title, values) in zip(panels, measures.items(), strict=True):
        axes.barh(rows, values, 0.6, color=REFERENCE_COLOR)
        axes.set_title(title)
    return figure
