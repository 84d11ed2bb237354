"""Results across restarts, and opening models and results."""

import json
import shutil
import stat
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect
from web.driver import run_command, start_server

RELEASED_DIRECTORY = Path(__file__).parents[1] / "base" / "released"


def test_results_survive_a_crash_and_uploads_only_if_kept(open_page, data_directory, tmp_path):
    with start_server(tmp_path) as server:
        (workspace,) = (path.parent for path in server.home_directory.rglob("workspace.json"))
        assert stat.S_IMODE(workspace.stat().st_mode) == 0o700
        assert f"are kept in {workspace}" in server.startup_message
        first_app, second_app = open_page(server), open_page(server)
        expect(first_app.page.locator("footer")).to_contain_text(str(workspace))
        first_app.upload_files(data_directory / "mirna.csv")
        first_app.open_step("Run")
        first_app.expand_details("Method and samples")
        first_app.enter_text("Random seed", "7")
        first_app.run_job()
        first_app.open_step("Take away")
        expected_labels = first_app.download_file("labels.csv").read_bytes()

        second_app.upload_files(data_directory / "methylation.csv")
        second_app.open_step("Check")
        second_app.get_control("Samples are in", "methylation").select_option("rows")
        second_app.open_step("Load")
        second_app.activate_by_keyboard("Keep this analysis", "Space")
        expect(first_app.page.locator("#load_region")).to_contain_text("uploads are kept")
        server.process.kill()

    with start_server(tmp_path) as server:
        assert [path.name for path in tmp_path.rglob("m*.csv") if "output" not in path.parts] == ["methylation.csv"]
        app = open_page(server)
        app.activate_by_keyboard("subtypes in 195 samples")
        app.expect_text("1–15 of 195")
        app.click_link("Names and cuts")
        app.expect_text("load this result's files again: mirna.csv")
        app.open_step("Take away")
        assert app.download_file("labels.csv").read_bytes() == expected_labels
        assert "--seed 7" in app.get_command()
        app.open_step("New samples")
        app.upload_files(data_directory / "mirna.csv")
        app.expect_text("195 samples labelled")

        app = open_page(server, server.get_analysis_url(second_app))
        app.expect_text("243 samples in 1 omic")
        app.open_step("Check")
        expect(app.get_control("Samples are in", "methylation")).to_have_value("rows")
        app.open_step("Load")
        app.get_control("Keep this analysis").uncheck()
        expect(app.screen).not_to_contain_text("uploads are kept")
        app.click_button("Delete all")
        expect(app.screen.get_by_role("link", name="195 samples")).to_have_count(0)
    assert not list(tmp_path.rglob("*.csv"))


def test_results_and_models_open_from_the_data_directory_and_from_downloads(app, open_page, data_directory, tmp_path):
    shutil.copy(data_directory / "mrna.csv", tmp_path)
    expected_labels = run_command("omitype run mrna.csv --out omitype-results", tmp_path)
    shutil.copytree(tmp_path / "omitype-results", data_directory / "command-output")
    app.page.reload()
    app.open_server_path("data/command-output")
    app.expect_text("1–15 of 300")
    app.open_step("Take away")
    assert app.download_file("labels.csv").read_bytes() == expected_labels
    archives = [app.download_file(name, tmp_path / name) for name in ("model.zip", "omitype-results.zip")]

    pd.read_csv(tmp_path / "mrna.csv", index_col=0)[:20].rename("new {}".format).to_csv(tmp_path / "new.csv")
    for archive, expected_heading in zip(archives, ("A model of 4 subtypes", "4 subtypes in 300"), strict=True):
        app = open_page(app.server)
        app.upload_files(archive)
        app.wait_for_result()
        app.expect_text(expected_heading)
        app.open_step("New samples")
        app.upload_files(tmp_path / "new.csv")
        app.expect_text("20 samples labelled")
        expected_labels = run_command(f"omitype predict {archive.name} new.csv --out {archive.stem}-labels", tmp_path)
        assert app.download_file("Download the new labels").read_bytes() == expected_labels

    # A result from elsewhere is untrusted: its pages run no script, and a malformed summary is refused.
    result_directory = tmp_path / "omitype-results"
    (result_directory / "report.html").write_text('<title>inert</title><script src="figures/script.js"></script>')
    (result_directory / "figures" / "script.js").write_text("document.title = 'executed'")
    app = open_page(app.server)
    app.upload_files(shutil.make_archive(tmp_path / "scripted", "zip", result_directory))
    with app.page.expect_popup() as popup:
        app.click_link("Full report")
    popup.value.wait_for_load_state()
    assert popup.value.title() == "inert"
    (result_directory / "summary.json").write_text(json.dumps({"job": "run", "files": [], "sizes": 3}))
    app.open_step("Load")
    app.upload_files(shutil.make_archive(tmp_path / "malformed", "zip", result_directory))
    expect(app.get_row("malformed.zip").get_by_role("alert")).to_contain_text("malformed.zip: it cannot be opened")


def test_released_model_opens(app, tmp_path):
    app.open_step("New samples")
    app.upload_files(shutil.make_archive(tmp_path / "released", "zip", RELEASED_DIRECTORY / "v1-consensus.zarr"))
    app.expect_text("A model of 3 subtypes")
