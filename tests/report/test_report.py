import base64
import csv
import json
import re
from dataclasses import replace
from html import escape
from itertools import pairwise
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager
from shared_data import get_shared_path

import omitype
from omitype import Cohort, Diagnostic, io, report
from omitype.assess import AssessOptions, assess, survival_curves
from omitype.base.result import Result
from omitype.base.tree import TreeNode
from omitype.clinical import Clinical, Endpoint
from omitype.exceptions import AnalysisFailedWarning
from omitype.preprocessing.adjustment import Adjustment
from omitype.report import builder, formatting
from omitype.report.plots.fonts import register_reduced_font
from omitype.report.sections import SECTIONS


def simulate_study(names, size=12, omics=("rna",), feature_format="g{}", column="stage"):
    """Return labels with these names, and every input that `assess` accepts."""
    rng, n_subtypes = np.random.default_rng(0), len(names)
    codes, ids = (
        np.arange(n_subtypes * size) % n_subtypes,
        pd.Index([f"s{index}" for index in range(n_subtypes * size)]),
    )
    features = [feature_format.format(index) for index in range(40)]
    values = rng.normal(size=(len(ids), 40)) + 3 * rng.normal(size=(n_subtypes, 40))[codes]
    time, event = pd.Series(rng.exponential(900, len(ids)), ids), pd.Series(rng.random(len(ids)) < 0.8, ids)
    table = pd.DataFrame({"age": rng.normal(60, 9, len(ids)), "label": np.array(names)[codes]}, ids)
    table[column] = rng.choice([f"{column} 1", f"{column} 2"], len(ids))
    clinical = Clinical(table, {"os": Endpoint(time, event, "days")})
    inputs = {
        "cohort": Cohort({name: pd.DataFrame(values, ids, features) for name in omics}, clinical),
        "mutations": pd.DataFrame({"sample": ids, "gene": np.array(features)[codes % 3], "effect": column}),
        "gene_sets": {column: features[:10]},
    }
    return Result(pd.Series(np.array(names)[codes], ids)), inputs


def write_page(directory, result, options=None, summary=None, **inputs):
    assessment = assess(result, options=AssessOptions(**({"figure_formats": ()} | (options or {}))), **inputs)
    html = report.write_report(directory, result, assessment, summary).read_text("utf-8")
    json.dumps(assessment.summary(), allow_nan=False)
    return assessment, html


def list_figures(directory):
    return {path.stem for path in directory.glob("figures/*.svg")}


def read_figure_texts(path):
    return set(ElementTree.parse(path).getroot().itertext())


@pytest.fixture
def overview_only(monkeypatch):
    """Skip the sections that draw figures."""
    monkeypatch.setattr(builder, "SECTIONS", {key: SECTIONS[key] for key in ("answer", "methods")})


@pytest.mark.parametrize(("n_subtypes", "figure_formats"), [(3, ["pdf"]), (14, [])])
def test_every_section_and_figure_is_written(tmp_path, n_subtypes, figure_formats):
    result, inputs = simulate_study(range(1, n_subtypes + 1))
    options = {"covariates": "age", "treatment": "stage", "figure_formats": figure_formats}
    assessment, html = write_page(tmp_path, result, options, **inputs)
    assert assessment.left_out == {}
    assert f"<h1>{n_subtypes} subtypes in {12 * n_subtypes} samples</h1>" in html
    assert list_figures(tmp_path) == {
        *("availability", "embedding", "separation", "omic_rna", "heatmap", "markers_rna", "survival", "hazard_ratios"),
        *("treatment", "clinical", "known_label", "oncoprint", "mutation_counts", "pathways_rna"),
    }
    paths = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*")} - {"figures/index.json"}
    assert set(re.findall(r'data-path="([^"]*)"', html)) == paths
    index = json.loads((tmp_path / "figures/index.json").read_text())
    assert {path for entry in index for path in entry["paths"]} == {path for path in paths if "figures/" in path}
    assert all((tmp_path / "figures/survival.pdf").read_bytes().startswith(b"%PDF") for _ in figure_formats)
    samples = pd.read_csv(tmp_path / "tables/samples.csv", index_col="sample")
    assert list(samples) == ["subtype", "confidence", "x", "y", "age", "label", "stage"]
    assert samples["subtype"].to_dict() == result.labels.to_dict()


def test_the_page_alone_has_no_dead_link_and_no_patient_record(tmp_path):
    result, inputs = simulate_study([1, 2])
    _, html = write_page(tmp_path, result, clinical=inputs["cohort"].clinical)
    targets = set(re.findall(r'(?:href|src)="(?!data:)([^"]*)"', html))
    assert targets
    assert targets <= {f"#{anchor}" for anchor in re.findall(r' id="([^"]*)"', html)}
    downloads = dict(re.findall(r'download="([^"]*)" href="data:text/csv;base64,([^"]*)"', html))
    assert base64.b64decode(downloads["cox.csv"]) == (tmp_path / "tables/cox.csv").read_bytes()
    assert "samples.csv" not in downloads


def test_one_subtype_is_a_valid_result(tmp_path):
    result, inputs = simulate_study([1], 40)
    _, html = write_page(tmp_path, Result(result.labels, "consensus"), **inputs)
    assert "<h1>No subtypes in 40 samples</h1>" in html
    assert {"embedding", "survival", "oncoprint"} <= list_figures(tmp_path)


def test_missing_inputs_are_named_as_flags_only_for_a_command(tmp_path):
    result, _ = simulate_study([1, 2])
    _, html = write_page(tmp_path, result, summary={"command": "omitype evaluate"})
    assert all(flag in html.partition("<h2>Left out</h2>")[2] for flag in ("--clinical", "--mutations", "--gene-sets"))
    _, html = write_page(tmp_path, result)
    assert "`gene_sets`" in html
    assert "--" not in html.partition("<body>")[2]


def test_only_files_of_a_previous_report_are_removed(tmp_path):
    result, inputs = simulate_study([1, 2])
    write_page(tmp_path, result, clinical=Clinical(inputs["cohort"].clinical.table[["age"]]))
    assert list_figures(tmp_path) == {"clinical"}
    (tmp_path / "figures/custom.svg").write_text("a user's file")
    write_page(tmp_path, result)
    assert list_figures(tmp_path) == {"custom"}


def test_users_names_stay_text(tmp_path):
    names = ["<b>A</b>", "=1+1", r"$\bad$", "_hidden\x01", "亜型"]
    result, inputs = simulate_study(names, omics=("../up", "../UP"), feature_format="@<i>{}", column="+<u>$x^$")
    assessment, html = write_page(tmp_path / "out", result, {"strata": "+<u>$x^$"}, **inputs)
    assert assessment.left_out == {}
    assert not re.search("<(b|u)>|<i>", html)
    assert escape(names[0]) in html
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert {"omic_UP", "omic_up_2"} <= list_figures(tmp_path / "out")
    texts = {path.stem: read_figure_texts(path) for path in tmp_path.glob("out/figures/*.svg")}
    assert {"<b>A</b>", r"$\bad$", "亜型"} <= texts["survival"]
    tables = [path.read_text("utf-8").splitlines() for path in tmp_path.glob("out/tables/*")]
    cells = {cell for lines in tables for row in csv.reader(lines) for cell in row}
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    assert set(report.read_table(tmp_path / "out/tables/samples.csv")["subtype"]) == set(names)


@given(st.text(max_size=8), st.sampled_from("=+-@"))
def test_formulas_are_escaped_reversibly(suffix, sign):
    formula = f"{sign}A{suffix}"
    assert report.escape_formula(formula) == f"'{formula}"
    assert report.unescape_formula(report.escape_formula(formula)) == formula
    assert report.escape_formula(f"x{suffix}") == f"x{suffix}"
    assert report.escape_formula("-1.5") == "-1.5"


def test_a_failure_omits_only_its_own_part_and_warns(tmp_path, monkeypatch):
    def raise_error(*args, **kwargs):
        raise ZeroDivisionError("injected")

    monkeypatch.setattr("omitype.assess.survival_runner.tabulate_model", raise_error)
    monkeypatch.setattr("omitype.report.plots.clinical.cross_table", raise_error)
    result, inputs = simulate_study([1, 2])
    with pytest.warns(AnalysisFailedWarning, match="injected"):
        assessment, html = write_page(tmp_path, result, clinical=inputs["cohort"].clinical)
    assert {name for name, reason in assessment.left_out.items() if "injected" in reason} == {
        "cox",
        "figures/known_label",
    }
    assert html.count("ZeroDivisionError: injected") == 2
    assert list_figures(tmp_path) == {"survival", "clinical"}
    with pytest.raises(AnalysisFailedWarning):  # under the filter of this test suite
        assess(result, clinical=inputs["cohort"].clinical)


@pytest.mark.parametrize("size", [1, 3])
def test_tiny_studies_fail_nowhere(tmp_path, size):
    result, inputs = simulate_study([1, 2, 3], size)
    _, html = write_page(tmp_path, result, {"covariates": "age", "treatment": "stage"}, **inputs)
    assert f"<h1>3 subtypes in {3 * size} samples</h1>" in html


def test_a_large_cohort_is_sampled_but_its_survival_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("omitype.assess.memory.MAX_CLINICAL_SAMPLES", 500)
    monkeypatch.setattr("omitype.assess.cox_data.MAX_PATIENTS", 500)
    monkeypatch.setattr("omitype.assess.subtypes.CHUNK_SIZE", 1_000)
    rng, labels = np.random.default_rng(0), pd.Series(np.arange(20_000) >= 19_995).astype(int)
    time = pd.Series(rng.exponential(size=20_000))
    clinical = Clinical(pd.DataFrame({"age": rng.normal(size=20_000)}), {"os": Endpoint(time, time > 0)})
    assessment, html = write_page(tmp_path, labels, clinical=clinical)
    assert assessment.tables["survival"]["n"].tolist() == [19_995, 5]
    assert assessment.tables["cox"].attrs["n_patients"] < 600
    samples = pd.read_csv(tmp_path / "tables/samples.csv")
    assert (len(samples) < 600, samples["subtype"].sum()) == (True, 5)
    assert f"samples.csv holds {len(samples)} samples" in html


def test_a_registered_section_appears_on_the_page(tmp_path, monkeypatch):
    def build_section(page, assessment, summary):
        page.add_paragraph(f"{assessment.subtypes.nunique()} groups")

    monkeypatch.setattr(SECTIONS, "_entries", dict(SECTIONS))
    SECTIONS.register("custom", SimpleNamespace(TITLE="Custom", build_section=build_section))
    _, html = write_page(tmp_path, simulate_study([1, 2])[0])
    assert re.search(r"<h2>Custom</h2>\s*<p[^>]*>2 groups", html)


def test_the_adjusted_p_value_stands_beside_the_headline(tmp_path, overview_only):
    rng, is_late_stage = np.random.default_rng(0), pd.Series(np.arange(400) < 200)
    labels, time = is_late_stage ^ (np.arange(400) % 5 == 0), pd.Series(rng.exponential(np.where(is_late_stage, 1, 4)))
    clinical = Clinical(is_late_stage.map({True: "IV", False: "I"}).to_frame("stage"), {"os": Endpoint(time, time > 0)})
    assessment, html = write_page(tmp_path, labels.astype(int), {"covariates": "stage"}, clinical=clinical)
    lead = re.search('<p class="lead">(.*?)</p>', html)[1]
    assert report.format_survival_p_value(assessment.survival) in lead
    assert "subtype 1 fares worst" in lead
    assert "Adjusted for stage, no difference in survival is shown" in lead
    assert report.format_p_statement(assessment.summary()["cox"]["p_value"]) in lead


def test_the_page_opens_with_undecidable_confounding_and_lists_adjustments(tmp_path, overview_only):
    result, _ = simulate_study([1, 2])
    result = replace(
        result,
        diagnostics=(Diagnostic("undecidable_confounding", "warning", "The plates equal the subtypes."),),
        adjustments=(Adjustment("rna", "sex", "The effect of sex was removed from rna."),),
        labels=result.labels.mask(np.arange(24) < 2),
        outlier=pd.Series(np.arange(24) < 3, result.labels.index),
    )
    _, html = write_page(tmp_path, result, summary={"warnings": ["The plates equal the subtypes."]})
    assert html.count("The plates equal the subtypes.") == 1
    assert html.index("The plates equal the subtypes.") < html.index('<p class="lead">')
    overview, _, methods = html.partition('<section id="methods">')
    assert all("The effect of sex was removed from rna." in part for part in (overview, methods))
    assert "Outliers" in overview
    assert "That excludes 2 empty or failed samples." in overview


def test_named_subtypes_keep_their_tree_and_consensus(tmp_path):
    names = ["Luminal", "HER2", "Basal"]
    result, inputs = simulate_study(names)
    codes = pd.factorize(result.labels)[0]
    tree = (
        TreeNode(0, None, 36, tuple(names), 2, "distinct", 1e-9, 0.97),
        TreeNode(1, 0, 24, ("Luminal", "HER2"), 3, "continuum", 0.012, 0.71),
        TreeNode(2, 0, 12, ("Basal",)),
        TreeNode(3, 1, 12, ("Luminal",)),
        TreeNode(4, 1, 12, ("HER2",)),
    )
    consensus = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])[np.ix_(codes, codes)]
    result = Result(
        result.labels.astype(pd.CategoricalDtype(names)),
        "consensus",
        stability=pd.Series([0.73, 0.74, 0.99], names),
        connectivity={"consensus": pd.DataFrame(consensus, result.labels.index, result.labels.index)},
        tree=tree,
    )
    assessment, html = write_page(tmp_path, result, cohort=inputs["cohort"], clinical=Clinical(pd.DataFrame()))
    expected_texts = {*names, "distinct", "continuum", "1.0 × 10⁻⁹", "0.012", "0.97", "0.71"}
    assert expected_texts <= read_figure_texts(tmp_path / "figures/tree.svg")
    assert "A gap separates subtype Basal from all others." in html
    assert assessment.summary()["pac"] == pytest.approx(12 * 12 / (36 * 35 / 2))
    assert "Consensus" in read_figure_texts(tmp_path / "figures/separation.svg")
    assert re.search(r"Basal</span>.*?0\.99", html)


@pytest.mark.parametrize(("neutral", "loss"), [(0, -1), (2, 1)])
def test_a_frequent_copy_number_loss_is_blue_and_diploid_is_white(tmp_path, neutral, loss):
    labels = pd.Series(np.arange(60) // 30)
    calls = np.random.default_rng(0).choice([loss, neutral, neutral + 1], (60, 40), p=[0.1, 0.8, 0.1])
    calls[:54, 0], calls[54:, 0] = loss, neutral
    calls[:30, 1], calls[:, 2] = neutral + 2, np.where(labels, neutral - 2, neutral)
    assessment = assess(labels, cohort=Cohort({"cnv": pd.DataFrame(calls).add_prefix("g")}))
    values = assessment.marker_values["cnv"].sort_index()
    assert values["g0"].tolist() == calls[:, 0].tolist()
    pixels = report.marker_heatmap(labels, values).axes[0].images[0].get_array()[values.columns.get_loc("g0")]
    (loss_red, _, loss_blue, _), neutral_color = pixels[0], pixels[-1]
    assert loss_blue > loss_red + 0.3
    assert neutral_color.min() > 0.95


def test_a_subtype_keeps_its_color_if_another_is_absent():
    result, inputs = simulate_study([1, 2, 10])
    endpoint, rc_params = inputs["cohort"].clinical.endpoints["os"], dict(mpl.rcParams)
    figure = report.kaplan_meier(survival_curves(result.labels, endpoint.time[result.labels != 2], endpoint.event))
    assert {line.get_color() for line in figure.axes[0].lines} == set(report.PALETTE[[0, 2]])
    assert [text.get_text() for text in figure.axes[1].texts if text.get_position()[0] == 0] == ["12", "12"]
    assert dict(mpl.rcParams) == rc_params


def test_pdfs_embed_their_font_from_a_new_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(mpl, "get_cachedir", lambda: str(tmp_path))
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    family = register_reduced_font.__wrapped__(font_manager.findfont("DejaVu Sans"))
    (font_path,) = tmp_path.iterdir()
    assert font_path.stem == family
    assert set(map(ord, "p ≤ 1.0 × 10⁻⁶ χ² –−")) <= set(font_manager.get_font(font_path).get_charmap())
    page = report.Page(tmp_path / "out")
    with page.add_section("count", "Count"):
        page.add_figure("count", "", report.count_evidence, pd.Series([0.1, 0.3], [2, 3], name="fit"), 3)
    assert b"/FontFile2" in (tmp_path / "out/figures/count.pdf").read_bytes()


def test_p_values_are_never_formatted_as_zero():
    assert list(map(report.format_p_value, (0.05, 3.14e-5, 0))) == ["0.050", "3.1 × 10⁻⁵", "< 10⁻⁹⁹"]
    assert formatting.format_permutation_p_value(1 / 1_000_001, 1_000_000) == "≤ 1.0 × 10⁻⁶"


def test_leukemia_shows_its_known_biology(tmp_path):
    cohort = omitype.read(get_shared_path("data/cohorts/tcga_laml"))
    mutations = io.read_mutations(get_shared_path("data/formats/tcga_laml.maf.gz"), cohort.samples)
    gene_sets = io.read_gene_sets(get_shared_path("data/formats/h.all.v7.0.symbols.gmt"))
    inputs = {"cohort": cohort, "mutations": mutations, "gene_sets": gene_sets}
    assessment, html = write_page(tmp_path, omitype.NEMO().fit(cohort), **inputs)
    assert assessment.left_out == {}
    assert assessment.survival["p_value"] < 0.01
    assert (assessment.known["label"]["M3"] / assessment.known["label"].sum(axis=1)).max() > 0.8
    assert "NPM1" in assessment.summary()["mutations"]["enriched"]
    assert "Rappoport" in html


def test_glioma_has_a_short_lived_idh_wild_type_subtype():
    cohort = omitype.read(get_shared_path("data/cohorts/tcga_gbmlgg"))
    assessment = assess(omitype.NEMO(3).fit(cohort).labels_, clinical=cohort.clinical)
    survival = assessment.tables["survival"].sort_values("median")
    classes = assessment.known["label"].loc[survival.index[0]]
    assert classes["IDHwt"] / classes.sum() > 0.8
    assert survival["survival_3y"].iloc[0] < 0.35 < 0.7 < survival["survival_3y"].iloc[-1]


def test_a_report_accepts_plain_labels_and_a_clinical_file(tmp_path):
    result, inputs = simulate_study([1, 2])
    inputs["cohort"].clinical.table[["age"]].to_csv(path := tmp_path / "clinical.csv")
    assessment, _ = write_page(tmp_path, result.labels, clinical=path)
    assert assessment.tables["clinical_tests"]["variable"].tolist() == ["age"]


@pytest.mark.parametrize("names", [["omic1", "omic2", "omic3"], ["mrna", "mirna"], list("abcdefg")])
def test_omic_names_do_not_overlap(names):
    index = pd.MultiIndex.from_tuples([[True] * len(names)], names=names)
    figure = report.availability(pd.DataFrame([[5, 4]], index, ["a long name of a subtype", "another"]))
    figure.draw_without_rendering()
    texts = figure.axes[0].get_xticklabels()
    boxes = [text.get_window_extent() for text in texts]
    assert texts[0].get_rotation() or min(right.x0 - left.x1 for left, right in pairwise(boxes)) > 4
