"""Format the closing messages of commands from their summaries."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omitype.formatting import format_count

type Summary = Mapping[str, Any]

PRIMARY_FILES = ("labels.csv", "panel.csv", "report.html")


def format_summary(summary: Summary, result_lines: list[str], output_directory: str | Path) -> list[str]:
    """Enclose a command's result between the description of its inputs, and its warnings and output files."""
    input_lines = format_inputs(summary)
    file_names = [name for name in PRIMARY_FILES if name in summary["files"]] or ["summary.json"]
    # Path would collapse the double slash of a URL.
    paths = [f"{os.fspath(output_directory).rstrip('/')}/{name}" for name in file_names]
    return [
        *([*input_lines, ""] if input_lines else []),
        *result_lines,
        *format_warnings(summary),
        f"Wrote {' and '.join(filter(None, [', '.join(paths[:-1]), paths[-1]]))}.",
    ]


def format_warnings(summary: Summary) -> list[str]:
    """List the diagnostics of severity "warning"."""
    return [f"Warning: {warning}" for warning in summary["warnings"]]


def format_inputs(summary: Summary) -> list[str]:
    """Describe each omic and the clinical table, with the notes from reading and preprocessing."""
    lines = []
    for name, omic in summary["omics"].items():
        lines.append(f"{name}: {omic['n_samples']:,} samples × {omic['n_features']:,} features, from {omic['origin']}")
        lines += [f"  {note}" for note in omic["notes"] + omic.get("preprocessing", [])]
    if clinical := summary.get("clinical"):
        shape = f"{clinical['n_samples']:,} samples × {len(clinical['columns']):,} columns"
        lines += [f"clinical: {shape}, from {clinical['origin']}", *(f"  {note}" for note in clinical["notes"])]
    return lines + summary["notes"]


def format_run_summary(summary: Summary, output_directory: str | Path) -> list[str]:
    """Format the closing message of `run`, `demo` and `evaluate`."""
    lines = [f"Adjusted: {adjustment['reason']}" for adjustment in summary["adjustments"]]
    lines += format_subtype_sizes(summary, "in")
    if structure := summary.get("structure"):
        lines.append(f"Structure: {structure['kind']} (p = {structure['p_value']:.2g} against one population).")
    lines += format_survival(summary)
    if outlier_count := summary.get("n_outliers"):
        lines.append(f"Outliers: {outlier_count:,}.")
    return format_summary(summary, lines + summary.get("method_notes", []), output_directory)


def format_prediction(summary: Summary) -> list[str]:
    """Describe the labels that a saved model assigned."""
    return [
        *format_subtype_sizes(summary, "assigned among"),
        f"Outliers: {summary['n_outliers']:,}.",
        *(item["message"] for item in summary["diagnostics"] if item["code"] == "expected_accuracy"),
    ]


def format_subtype_sizes(summary: Summary, relation: str) -> list[str]:
    """State the numbers of samples and subtypes, joined by `relation`, and the size of each subtype."""
    samples, subtypes = format_count(summary["n_samples"], "sample"), format_count(summary["n_clusters"], "subtype")
    method = f" ({summary['method']})" if summary["method"] else ""
    lines = [f"{samples} {relation} {subtypes}{method}."]
    if summary["n_clusters"] > 1:
        lines.append(f"Sizes: {', '.join(f'{subtype}: {size:,}' for subtype, size in summary['sizes'].items())}.")
    return lines


def format_survival(summary: Summary) -> list[str]:
    """State the log-rank test, if the summary has one."""
    if summary["n_clusters"] < 2 or not (survival := summary.get("survival")):
        return []
    relation = "≤" if survival.get("n_as_extreme") == 0 else "="
    events = format_count(survival["n_events"], "event")
    lines = [f"Survival: permutation log-rank p {relation} {survival['p_value']:.2g}, {events}."]
    if (cox := summary.get("cox")) and cox.get("adjusted_for") and cox.get("p_value") is not None:
        lines.append(f"Adjusted for {', '.join(cox['adjusted_for'])}: Cox regression p = {cox['p_value']:.2g}.")
    return lines


def format_table(index_heading: str, rows: Mapping[str, Summary], headings: Mapping[str, str]) -> list[str]:
    """Align the entries `headings` of each row under their headings."""
    cells = [[index_heading, *headings.values()]]
    cells += [[name, *(_format_cell(row[key]) for key in headings)] for name, row in rows.items()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:], strict=True)]) for name, *values in cells
    ]


def _format_cell(value: float | None) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.2g}"
    return "-"
