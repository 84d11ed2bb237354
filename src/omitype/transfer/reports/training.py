"""The report of `train`."""

from collections.abc import Mapping
from typing import Any

from omitype import assess, report
from omitype.transfer.design import FOLD_COUNT
from omitype.transfer.panel import FORMULA
from omitype.transfer.reports import plots
from omitype.transfer.reports.page import add_provenance
from omitype.transfer.training import Training

CLASSIFIER_TEXT = """\
Preprocessed features were standardized and weighted by (1 − q)², where q is the Benjamini–Hochberg adjusted \
p-value of a χ² test of equal class means. A multinomial logistic regression was fitted with an L2 penalty of one \
fifteenth of the total weighted variance."""
PANEL_TEXT = """\
Panel features were added one at a time to minimize the ridge regression error of that classifier's logits. The \
panel's own preprocessing and logistic regression were then fitted to that classifier's probabilities."""
VALIDATION_TEXT = f"""\
Accuracy was estimated by stratified {FOLD_COUNT}-fold cross-validation. Every step that uses the labels was \
repeated within each fold, including the selection of features."""


def write_report(page: report.Page, training: Training, summary: Mapping[str, Any]) -> None:
    """Write the sections of a training, and the page."""
    scores, panel_size = summary["cross_validation"], summary["settings"]["panel_size"]
    subtypes = training.predictions["label"].cat.categories
    with page.add_section("accuracy", "Accuracy"):
        page.add_lead_paragraph(
            f"{f'A panel of {panel_size:,} features' if panel_size else 'The classifier'} reproduces {len(subtypes)} "
            f"subtypes with a cross-validated accuracy of {report.format_percent(scores['accuracy'])}.",
            f"All features give {report.format_percent(scores['all_features_accuracy'])}." if panel_size else "",
            f"Always predicting the largest subtype gives {report.format_percent(scores['majority_accuracy'])}.",
        )
        page.add_warnings(summary["warnings"])
        counts = assess.cross_table(
            training.predictions["subtype"], training.predictions["label"].rename("given label")
        )
        page.add_figure("confusion", "Cross-validated predictions by given label.", report.cross_table, counts)
        sizes = training.predictions["label"].value_counts(sort=False)
        page.add_table(
            {
                "Subtype": report.make_badges(subtypes, subtypes),
                "Training samples": [f"{size:,}" for size in sizes],
                "Recall": [report.format_percent(scores["recall"].get(str(subtype), 0)) for subtype in subtypes],
            }
        )
        page.export_table("cross_validation", training.predictions.rename_axis("sample"))
    with page.add_section("panel", "The panel" if panel_size else "The most informative features"):
        if panel_size:
            caption = "Bars are standard errors. Each fold selects its own panel."
            curve, majority_accuracy = training.curve, scores["majority_accuracy"]
            page.add_figure("accuracy", caption, plots.plot_accuracy_curve, curve, panel_size, majority_accuracy)
            page.export_table("accuracy", curve)
        names = training.panel.get("symbol", training.panel["feature"]).fillna(training.panel["feature"])
        weights = {str(subtype): training.panel[f"weight_{subtype}"] for subtype in subtypes}
        columns = {"Feature": names, "Omic": training.panel["omic"]}
        columns |= {f"Weight of {name}": map(report.format_decimal, values) for name, values in weights.items()}
        page.add_table(columns, text_columns=["Omic"], collapsed_title="Weights, for each standard deviation")
        page.export_table("panel", training.panel.set_index("omic"))
    if panel_size:
        with page.add_section("formula", "Applying the panel without omitype"):
            page.add_paragraph("x holds one sample's values as they are in the training files, on the same platform.")
            page.add_code(FORMULA)
    with page.add_section("methods", "Methods"):
        page.add_methods("\n".join([CLASSIFIER_TEXT, *([PANEL_TEXT] if panel_size else []), VALIDATION_TEXT]))
        page.add_notes(f"{name}: {' '.join(omic.notes)}" for name, omic in training.prepared.items())
        add_provenance(page, summary)
    page.write("A classifier of the subtypes")
