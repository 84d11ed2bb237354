"""The report of `validate`."""

from collections.abc import Mapping
from typing import Any

from omitype import assess, report
from omitype.formatting import format_count
from omitype.transfer.reports import plots
from omitype.transfer.reports.page import add_provenance
from omitype.transfer.validation import ALPHA, MAX_MARKERS, MIN_MARKER_AGREEMENT, Validation

METHODS_TEXT = f"""\
Samples were labelled with the frozen model. For the replication tests they were scored by a linear discriminant \
of the {MAX_MARKERS} most informative shared features of each omic, with the subtype means and a factor-analytic \
covariance from the discovery cohort. The in-group proportion [1] of a subtype was the mean fraction of its \
members among each member's nearest neighbours in the discriminant space, with half as many neighbours as members. \
Its null distribution came from Gaussian samples with the validation cohort's mean and covariance, partitioned by \
the same discriminant into groups of the same size. Each subtype was tested against the whole cohort and against \
its nearest subtype of at least half its size, and the larger p-value was adjusted by Holm's method.
Distinct clusters of the validation cohort that resembled no subtype were left out of these tests.
Marker effects were measured in each half of the features, between groups that the other half assigned. Their \
agreement is the cosine with the discovery effects, corrected for sampling noise. A subtype was called replicated \
at an adjusted p of at most {ALPHA} and an agreement of at least {MIN_MARKER_AGREEMENT}.
The direction of survival differences was tested by a one-sided log-rank test for trend, whose scores were the log \
ratios of observed to expected events at discovery."""
REFERENCE = (
    "Kapp AV, Tibshirani R. Are clusters found in one dataset present in another dataset? Biostatistics 2007;8:9–31."
)


def write_report(page: report.Page, validation: Validation, summary: Mapping[str, Any]) -> None:
    """Write the sections of a validation, and the page."""
    with page.add_section("replication", "Replication"):
        _add_replication(page, validation, summary)
    if len(validation.effects):
        with page.add_section("markers", "Marker effects"):
            caption = "Each subtype's strongest markers at discovery. No marker took part in assigning its own groups."
            subtypes = validation.replication.index
            page.add_figure("marker_effects", caption, plots.plot_marker_effects, validation.effects, subtypes)
            page.export_table("marker_effects", validation.effects.set_index("subtype"))
    if validation.fresh_labels is not None:
        with page.add_section("clustering", "A fresh clustering"):
            clustering = summary["fresh_clustering"]
            page.add_paragraph(
                f"Without the model, Consensus finds {format_count(clustering['n_clusters'], 'cluster')}.",
                f"The adjusted Rand index with the predicted subtypes is {report.format_decimal(clustering['ari'])}.",
            )
            counts = assess.cross_table(validation.labels, validation.fresh_labels.rename("fresh cluster"))
            page.add_figure("fresh_clustering", "Samples by subtype and cluster.", report.cross_table, counts)
    if validation.survival:
        with page.add_section("survival", "Survival"):
            _add_survival(page, validation)
    with page.add_section("methods", "Methods"):
        page.add_methods(METHODS_TEXT, [REFERENCE])
        add_provenance(page, summary)
    page.write("Validation of the subtypes")


def _add_replication(page: report.Page, validation: Validation, summary: Mapping[str, Any]) -> None:
    table = validation.replication
    page.add_lead_paragraph(
        f"{table['replicated'].sum()} of {len(table)} subtypes replicate as distinct groups in "
        f"{summary['n_samples']:,} samples.",
        _describe_survival(validation.survival),
    )
    page.add_warnings(summary["warnings"])
    page.add_table(
        {
            "Subtype": report.make_badges(table.index, table.index),
            "Replicated": ["yes" if is_replicated else "no" for is_replicated in table["replicated"]],
            "Samples": [f"{size:,}" for size in table["n_samples"]],
            "In-group proportion": map(report.format_decimal, table["in_group_proportion"]),
            "Under the null": map(report.format_decimal, table["null_in_group_proportion"]),
            "Adjusted p": map(report.format_p_value, table["p_value"]),
            "Marker agreement": map(report.format_decimal, table["marker_agreement"]),
            "Jaccard with a fresh cluster": map(report.format_decimal, table["clustering_jaccard"]),
        },
        text_columns=["Replicated"],
    )
    page.add_paragraph(
        "A classifier divides any cohort into groups, so having samples is no evidence for a subtype.",
        "A subtype whose markers agree, but whose in-group proportion is that of the null, is a region of a continuum:",
        "its axis of variation is present in this cohort, and a boundary around it is not.",
    )
    page.add_figure("replication", "Filled points are subtypes that replicate.", plots.plot_replication, table)
    page.export_table("replication", table)


def _describe_survival(survival: Mapping[str, Any] | None) -> str:
    if not survival:
        return ""
    text = f"The log-rank test of survival gives {report.format_survival_p_value(survival)}."
    if survival.get("trend_p_value") is None:
        return text
    direction = "that of" if survival["same_direction"] else "opposite to that of"
    trend = report.format_p_statement(survival["trend_p_value"])
    return f"{text} The trend is {direction} the discovery cohort (one-sided {trend})."


def _add_survival(page: report.Page, validation: Validation) -> None:
    page.add_paragraph(_describe_survival(validation.survival))
    subtypes = validation.replication.index
    columns: dict[str, Any] = {"Subtype": report.make_badges(subtypes, subtypes)}
    for cohort, follow_up in validation.follow_up.items():
        events = follow_up.count_events()
        columns[f"Events at {cohort}"] = [f"{count:,.0f}" for count in events["events"]]
        columns[f"Expected at {cohort}"] = map(report.format_number, events["expected_events"])
    page.add_table(columns, caption="A subtype with more events than expected has the worse survival.")
    if "discovery" not in validation.follow_up:
        page.add_notes(["The model holds no survival of its discovery cohort, so the direction cannot be tested."])
    for cohort, (labels, time, event, endpoint, unit) in validation.follow_up.items():
        curves = assess.survival_curves(labels, time, event)
        caption = f"The {cohort} cohort, endpoint {endpoint!r}."
        caption += " The model holds its times in intervals." * (cohort == "discovery")
        page.add_figure(
            f"survival_{cohort}", caption, report.kaplan_meier, curves, unit=unit, title=cohort.capitalize()
        )
