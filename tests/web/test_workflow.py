"""From files to downloads, in a browser."""

import gzip
import json
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect
from shared_data import get_shared_path
from web.driver import run_command

import omitype
from omitype.cli import main


def capture_canvas(app):
    return app.page.evaluate(
        """async () => {
            await new Promise(requestAnimationFrame);
            return document.querySelector("canvas").toDataURL();
        }"""
    )


def write_annotation_files(directory):
    """Write mutations and gene sets for the example cohort, and return their paths."""
    mutations = [f"GENE{number % 3}\tP{number:03}\tMissense_Mutation\n" for number in range(1, 200)]
    (directory / "calls.maf").write_text(
        "Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\n" + "".join(mutations)
    )
    gene_sets = [[f"set{start}", "na", *(f"GENE{start + offset}" for offset in range(30))] for start in (1, 50)]
    (directory / "sets.gmt").write_text("".join("\t".join(fields) + "\n" for fields in gene_sets))
    return directory / "calls.maf", directory / "sets.gmt"


def test_csv_files_give_the_labels_of_the_command(app, tmp_path):
    *omic_paths, clinical_path = omitype.pipeline.write_example(tmp_path)
    clinical_path = clinical_path.rename(tmp_path / "our patients.csv")
    mutations_path, gene_sets_path = write_annotation_files(tmp_path)
    app.upload_files(*omic_paths, clinical_path, mutations_path.rename(tmp_path / "calls.tsv"), gene_sets_path)
    roles = {"mrna.csv": "omic", "our patients.csv": "clinical", "calls.tsv": "mutations", "sets.gmt": "gene_sets"}
    for name, role in roles.items():
        expect(app.get_control(f"Use {name} as")).to_have_value(role)

    app.click_link("Check the files")
    for text in ("300 samples in 3 omics", "243 samples × 400 features", "counts", "162 events", "GENE6"):
        app.expect_text(text)
    app.run_job()
    app.expect_text("4 subtypes in 300 samples")

    app.expect_text("1–15 of 300")
    subtype_image = capture_canvas(app)
    app.get_control("Colour by").select_option("stage")
    expect(app.screen.locator(".legend span")).to_have_text(["I", "II", "III", "IV"])
    assert capture_canvas(app) != subtype_image
    app.get_control("Search the samples").fill("male")
    app.expect_text(f"of {(pd.read_csv(clinical_path).sex == 'male').sum()}")
    app.get_control("Search the samples").fill("p123")
    expect(app.screen.locator("tbody td:first-child")).to_have_text(["P123"])
    for tab in ("Each omic", "Survival", "Markers", "Clinical variables", "Mutations", "Number of subtypes"):
        app.click_link(tab)
        expect(app.screen.locator("[aria-current]")).to_have_text(tab)
        expect(app.screen.locator("img:visible").first).not_to_have_js_property("naturalWidth", 0)
    app.click_link("Names and cuts")
    app.click_link("Show on the map")
    expect(app.get_control("Colour by")).to_have_value(re.compile(r"\d subtypes"))

    app.open_step("Take away")
    assert app.download_file("labels.csv").read_bytes() == run_command(app.get_command(), tmp_path, "--no-report")
    report = app.download_file("report.html").read_text()
    assert "4 subtypes in 300 samples" in report
    link_targets = re.findall(r'(?:href|src)="([^"]*)"', report)
    assert link_targets
    assert [target for target in link_targets if not target.startswith(("#", "data:", "https:"))] == []
    assert "figures/survival.pdf" in zipfile.ZipFile(app.download_file("figures.zip")).namelist()

    app.open_step("New samples")
    pd.read_csv(omic_paths[0], index_col=0)[:20].rename("new {}".format).to_csv(tmp_path / "new.csv")
    app.upload_files(tmp_path / "new.csv")
    app.expect_text("20 samples labelled")
    assert app.download_file("Download the new labels").read_bytes() == run_command(app.get_command(), tmp_path)


def test_rds_file_with_settings(app, tmp_path):
    app.upload_files(shutil.copy(get_shared_path("data/formats/brca_list_of_matrices.rds"), tmp_path))
    app.expect_text("220 samples in 3 omics")
    app.open_step("Check")
    app.get_control("Values are", "protein").select_option("zscore")
    app.open_step("Run")
    app.expand_details("Method and samples")
    app.get_control("Method").select_option("nemo")
    alert = app.screen.get_by_role("alert")
    for invalid_count in ("2.5", "900"):
        app.get_control("Number of subtypes").fill(invalid_count)
        app.click_button("Find subtypes")
        expect(alert).to_contain_text(re.compile(f"“Number of subtypes”.*{invalid_count}"))
        expect(alert).not_to_contain_text("--clusters")
        expect(app.get_control("Number of subtypes")).to_have_attribute("aria-invalid", "true")
        app.enter_text("Number of subtypes", "")
        expect(alert).to_have_count(0)
    app.get_control("Number of subtypes").fill("3")
    app.run_job()
    app.expect_text("3 subtypes in 220 samples")
    app.open_step("Take away")
    assert "--method nemo --clusters 3 --preprocess protein=zscore" in app.get_command()
    assert app.download_file("labels.csv").read_bytes() == run_command(app.get_command(), tmp_path, "--no-report")
    archive = zipfile.ZipFile(app.download_file("omitype-results.zip"))
    assert json.loads(archive.read("omitype-results/summary.json"))["command"] == app.get_command()

    app.open_step("Run")
    app.enter_text("Number of subtypes", "4")
    app.open_step("Explore")
    app.expect_text("This result is of other files or settings")
    app.open_step("Load")
    app.click_button("Remove brca_list_of_matrices.rds")
    app.expect_text("were reset: “Values are”, “Method”, “Number of subtypes”")


def test_invalid_file_gets_the_message_of_the_command(app, data_directory, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lines = (data_directory / "mirna.csv").read_text().splitlines()
    Path("mirna.csv").write_text("\n".join([*lines[:150], lines[150] + ",1,2,3", *lines[151:]]))
    assert main(["info", "mirna.csv", "--quiet"]) == 2
    expected_message = capsys.readouterr().err.strip().removeprefix("omitype: ")

    app.upload_files(data_directory / "mrna.csv", tmp_path / "mirna.csv")
    expect(app.get_row("mirna.csv").get_by_role("alert")).to_have_text(expected_message)
    expect(app.get_row("mrna.csv").get_by_role("alert")).to_have_count(0)
    app.open_step("Run")
    expect(app.screen.get_by_role("button", name="Find subtypes")).to_be_disabled()
    app.open_step("Load")
    app.upload_files(data_directory / "mirna.csv")
    app.expect_text("300 samples in 2 omics")
    app.expect_text("in place of the earlier file")

    Path("truncated.csv.gz").write_bytes(gzip.compress((data_directory / "methylation.csv").read_bytes())[:-5_000])
    app.upload_files(tmp_path / "truncated.csv.gz")
    expect(app.get_row("truncated.csv.gz").get_by_role("alert")).to_have_text(re.compile(r"^truncated\.csv\.gz[^/]*$"))

    Path("large.csv").write_bytes(bytes(2_000_001))
    app.upload_files(tmp_path / "large.csv")
    app.expect_text("large.csv: it is over the limit of 2 MB")


def test_ambiguities_are_resolved_on_the_page(app, data_directory, tmp_path):
    table = pd.read_csv(data_directory / "mirna.csv", index_col=0).rename_axis(None)
    table.set_axis([f"m{index}" for index in range(table.shape[1])], axis=1).T.to_csv(tmp_path / "small.csv")
    app.upload_files(tmp_path / "small.csv")
    app.open_step("Check")
    expect(app.screen.get_by_role("alert")).to_contain_text("--samples-in")
    app.get_control("Samples are in", "small").select_option("columns")
    app.expect_text("195 samples × 150 features")

    clinical = pd.read_csv(data_directory / "clinical.csv", index_col=0)
    clinical = clinical.rename(columns={"time_days": "span", "event": "fate"})
    clinical.assign(fate=clinical.fate.map({0: "A", 1: "B"})).to_csv(tmp_path / "clinical.csv")
    app.open_step("Load")
    app.upload_files(tmp_path / "clinical.csv")
    app.open_step("Check")
    app.expect_text("No survival columns were recogni")
    app.get_control("Time column").select_option("span")
    app.get_control("Event column").select_option("fate")
    expect(app.screen.get_by_role("alert")).to_contain_text("--event-value")
    app.enter_text("Event value", "B")
    app.expect_text(f"195 patients, {clinical.fate[table.index].sum()} events")

    app.open_step("Load")
    app.click_button("Remove clinical.csv")
    app.expect_text("were reset: “Time column”, “Event column”, “Event value”.")
    app.expect_text("195 samples in 1 omic")


def test_user_text_is_never_interpreted(app, data_directory, tmp_path):
    markup, name = "<img src=x onerror=alert(1)>", "-it's <b> $(x) & y=1.csv"
    ids = {"P001": markup, "P003": "007"}
    pd.read_csv(data_directory / "mrna.csv", index_col=0).rename(ids).to_csv(tmp_path / name)
    clinical = pd.read_csv(data_directory / "clinical.csv", index_col=0)[["sex"]].rename(ids)
    clinical.replace("male", markup).assign(**{markup: "=1+1"}).to_csv(tmp_path / "clinical.csv")
    app.upload_files(tmp_path / name, tmp_path / "clinical.csv")
    app.expect_text("300 samples in 1 omic")
    app.open_step("Check")
    app.expect_text(markup)
    app.get_control("Samples are in").select_option("rows")
    app.run_job()
    expect(app.screen.locator("sample-view td:first-child")).to_contain_text(["007", markup])
    expect(app.screen.locator("sample-view td:last-child").first).to_have_text("=1+1")
    app.get_control("Colour by").select_option("sex")
    expect(app.screen.locator(".legend span")).to_have_text([markup, "female"])
    app.open_step("Take away")
    expect(app.page.locator("img[src=x], b")).to_have_count(0)
    assert app.download_file("labels.csv").read_bytes() == run_command(app.get_command(), tmp_path, "--no-report")


def test_example_from_the_keyboard(app):
    keyboard = app.page.keyboard
    app.expect_text("Try an example")
    app.activate_by_keyboard("Try an example")
    app.expect_text("300 samples in 3 omics")
    expect(app.page.locator(":focus")).to_have_text("Check the files")  # It replaced the focused button.
    keyboard.press("Enter")
    app.expect_text("Who has which omics")
    app.activate_by_keyboard("Continue")
    app.expect_text("No setting is needed")
    app.activate_by_keyboard("Find subtypes")
    app.expect_text("1–15 of 300")

    app.tab_to("Map of the samples")
    initial_image = capture_canvas(app)
    for key in ("+", "ArrowLeft"):
        keyboard.press(key)
    assert capture_canvas(app) != initial_image
    keyboard.press("0")
    assert capture_canvas(app) == initial_image
    other_sample = app.screen.locator("sample-view tbody tr", has_not=app.page.locator("td:nth-child(2):text-is('1')"))
    other_id = other_sample.first.locator("td").first.inner_text()
    app.tab_to("Colour by")
    for key in ("Tab", "Space"):
        keyboard.press(key)
    app.expect_text(f"1–15 of {app.screen.locator('.legend small').first.inner_text()} in subtype 1")
    assert capture_canvas(app) != initial_image
    app.tab_to("Search the samples")
    keyboard.type(other_id)
    app.expect_text("1–1 of 1 outside subtype 1")
    expect(app.screen.locator("sample-view td:first-child")).to_have_text([other_id])

    app.activate_by_keyboard("Take it away")
    app.expect_text("Repeat this run")
    app.tab_to("labels.csv")
    with app.page.expect_download() as download:
        keyboard.press("Enter")
    assert len(pd.read_csv(download.value.path())) == 300
    app.activate_by_keyboard('link "Label new samples')
    app.page.on("filechooser", lambda _: None)  # Playwright subscribes asynchronously, so a key press can precede it.
    app.tab_to("Drop the new samples")
    with app.page.expect_file_chooser():
        keyboard.press("Space")
