"""Cuts, names, subsets, adjustments, new samples and the other commands, in a browser."""

import io
import re
import shutil

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from shared_data import get_shared_path
from web.driver import extract_archive, run_command
from web.test_workflow import write_annotation_files

from omitype.methods import METHODS
from omitype.pipeline import write_example


def download_labels(app, link_name="labels.csv"):
    return pd.read_csv(app.download_file(link_name), index_col=0).subtype


def test_cut_gives_the_subtypes_that_were_shown_and_applies_to_one_run(app, data_directory):
    app.upload_files(*get_shared_path("data/cohorts/tcga_laml").glob("*.gz"))
    app.run_job()
    first_heading = app.screen.get_by_role("heading", level=1).inner_text()
    app.click_link("Names and cuts")
    tree = app.screen.get_by_role("group", name="Subtype tree")
    expect(tree).to_contain_text("This cut")
    alternative = app.screen.get_by_role("group", name="Runner-up counts").get_by_role("listitem").first
    expected_sizes = re.findall(r"\d+", alternative.locator("small").inner_text())
    app.activate_by_keyboard(f"Run with {len(expected_sizes)}")
    app.expect_text(f"{len(expected_sizes)} subtypes in")
    expect(app.screen.locator(".legend small")).to_have_text(expected_sizes)
    expect(app.get_control("Result").get_by_role("option")).to_have_count(2)

    app.open_step("Load")
    for omic in ("methylation", "mirna", "mrna"):
        app.click_button(f"Remove {omic}.csv.gz")
    app.expect_text("Try an example")
    expect(app.screen.get_by_role("link", name=first_heading).first).to_be_visible()
    app.open_step("Take away")
    app.expect_text("No result is open")
    app.open_step("Load")
    app.upload_files(data_directory / "mrna.csv")
    app.open_step("Run")
    app.expect_text("No setting is needed")
    app.run_job()
    app.expect_text("4 subtypes in 300 samples")


def test_subset_adjustment_and_names_give_the_labels_of_the_command(app, data_directory, tmp_path):
    rng = np.random.default_rng(0)
    clinical = pd.read_csv(data_directory / "clinical.csv", index_col=0)[["sex", "age"]]
    clinical["plate"] = rng.choice(["p1", "p2"], len(clinical))
    clinical.to_csv(tmp_path / "clinical.csv")
    mrna = np.log2(pd.read_csv(data_directory / "mrna.csv", index_col=0) + 1)
    (mrna + np.outer(clinical.plate == "p2", rng.normal(0, 2, mrna.shape[1]))).round(3).to_csv(tmp_path / "mrna.csv")
    app.upload_files(tmp_path / "mrna.csv", tmp_path / "clinical.csv")
    app.expect_text("300 samples in 1 omic")
    app.open_step("Run")
    app.activate_by_keyboard("Method and samples")
    app.tab_to("Subset")
    app.page.keyboard.type("sex=female\n")
    app.expand_details("Preprocessing and adjustments")
    app.enter_text("Adjust for", "age")
    app.expect_text("You have set “Subset”, “Adjust for”.")
    app.run_job()
    app.expect_text(f"4 subtypes in {(clinical.sex == 'female').sum()} samples")
    corrections = app.screen.get_by_role("group", name="What was corrected")
    for factor in ("plate", "age"):
        expect(corrections).to_contain_text(factor)
    sizes = app.screen.locator(".legend small").all_inner_texts()

    app.activate_by_keyboard("Names and cuts")
    for number, name in ((1, "Luminal A"), (2, "Basal")):
        app.tab_to(f"Subtype {number}")
        app.page.keyboard.type(name)
    app.page.keyboard.press("Enter")
    expect(app.screen.locator(".legend span")).to_have_text(["Luminal A", "Basal", "3", "4"])
    expect(app.screen.locator(".legend small")).to_have_text(sizes)
    app.open_step("Take away")
    assert app.download_file("labels.csv").read_bytes() == run_command(app.get_command(), tmp_path, "--no-report")


def test_new_samples(app, data_directory, tmp_path):
    write_example(study_directory := tmp_path / "study")
    write_annotation_files(study_directory)
    app.upload_files(shutil.make_archive(study_directory, "zip", tmp_path, "study"))
    app.expect_text("also Mutations (MAF); also Gene sets (GMT)")
    app.run_job()
    for tab in ("Mutations", "Pathways"):
        expect(app.screen.get_by_role("link", name=tab)).to_be_visible()
    app.open_step("Take away")
    labels = download_labels(app)
    assert app.download_file("labels.csv").read_bytes() == run_command(app.get_command(), tmp_path, "--no-report")

    mrna = pd.read_csv(data_directory / "mrna.csv", index_col=0)
    np.log2(mrna[:60] + 1).to_csv(tmp_path / "other_scale.csv")
    for name, subtype in (("first", 4), ("second", 2)):
        mrna[labels[mrna.index] == subtype][:16].to_csv(tmp_path / f"{name}.csv")
    mrna.iloc[:20, :30].to_csv(tmp_path / "few_genes.csv")

    app.open_step("New samples")
    app.upload_files(tmp_path / "other_scale.csv")
    app.activate_by_keyboard("They are on another scale", "Space")
    expect(app.screen.locator("pre")).to_contain_text("--rescale")
    app.click_button("Remove other_scale.csv")
    app.upload_files(tmp_path / "first.csv")
    app.expect_text("16 samples labelled")
    expect(app.get_control("They are on another scale")).not_to_be_checked()
    assert set(download_labels(app, "Download the new labels")) == {4}

    app.upload_files(tmp_path / "second.csv")
    app.expect_text("32 samples labelled")
    expected_labels = run_command(app.get_command(), tmp_path)
    assert app.download_file("Download the new labels").read_bytes() == expected_labels
    assert pd.read_csv(io.BytesIO(expected_labels)).subtype.value_counts().to_dict() == {4: 16, 2: 16}

    for name in ("first", "second"):
        app.click_button(f"Remove {name}.csv")
    app.upload_files(tmp_path / "few_genes.csv")
    message = app.screen.locator(".error, .warning").filter(has_text="few_genes.csv")
    expect(message).to_contain_text("mrna")
    expect(message).not_to_contain_text("methylation")


def test_panel_validation_comparison_and_assessment_equal_the_commands(app, data_directory, tmp_path):
    mrna = pd.read_csv(data_directory / "mrna.csv", index_col=0).iloc[:, :200]
    mrna[:150].to_csv(tmp_path / "mrna.csv")
    mrna[150:].to_csv(tmp_path / "second.csv")
    pd.read_csv(data_directory / "clinical.csv", index_col=0)[["stage", "label"]][:150].to_csv(tmp_path / "known.csv")

    def assert_download_equals_command(output_name):
        app.open_step("Take away")
        expected_content = run_command(app.get_command(), tmp_path, "--no-report", output_name=output_name)
        assert app.download_file(output_name).read_bytes() == expected_content

    app.upload_files(tmp_path / "mrna.csv")
    app.run_job()
    app.open_step("Take away")
    extract_archive(app.download_file("omitype-results.zip"), tmp_path)

    app.open_step("New samples")
    app.upload_files(tmp_path / "second.csv")
    app.expect_text("150 samples labelled")
    app.activate_by_keyboard("Validate the subtypes")
    replication = app.screen.get_by_role("group", name="Replication")
    expect(replication.get_by_role("cell", name="yes")).to_have_count(4)
    assert_download_equals_command("labels.csv")

    app.get_control("Result").select_option(index=2)
    expect(app.screen.locator("pre")).to_contain_text("omitype run")
    app.open_step("Run")
    app.tab_to("Panel size")
    app.page.keyboard.type("12")
    app.page.keyboard.press("Shift+Tab")
    app.page.keyboard.press("Enter")
    app.expect_text(re.compile(r"Cross-validated accuracy: \d+% with 12 features"))
    expect(app.screen.get_by_role("group", name="Panel").get_by_role("cell")).to_contain_text(["mrna", "12", "GENE"])
    assert_download_equals_command("panel.csv")

    app.open_step("Run")
    expect(app.screen.get_by_role("group", name="Train a model")).to_contain_text("(consensus)")

    app.open_step("Load")
    app.upload_files(tmp_path / "known.csv")
    app.get_control("Use known.csv as").select_option("labels")
    app.open_step("Run")
    app.enter_text("Label column", "label")
    app.activate_by_keyboard('button "Compare the methods')
    comparison = app.screen.get_by_role("group", name="Comparison")
    expect(comparison.locator("td:first-child")).to_have_text([*METHODS, "known"])
    assert_download_equals_command("labels.csv")

    app.run_job("Assess the labels")
    expect(app.screen.locator(".legend span")).to_have_text(list("ABCD"))
