"""Cancelling, reloading, concurrent jobs, and shutdown."""

import signal

import pandas as pd
from playwright.sync_api import expect
from web.driver import TIMEOUT_SECONDS, start_server, wait_until


def open_two_cohorts(open_page, server, data_directory, tmp_path):
    """Return two pages, by sample count, whose uploads have the same file name."""
    apps = {}
    for n_samples in (100, 150):
        pd.read_csv(data_directory / "mrna.csv")[:n_samples].to_csv(tmp_path / "mrna.csv", index=False)
        apps[n_samples] = open_page(server)
        apps[n_samples].upload_files(tmp_path / "mrna.csv")
        apps[n_samples].expect_text(f"{n_samples} samples in 1 omic")
    return apps


def test_cancel_kills_the_process_and_reload_does_not(app, open_page, data_directory):
    app.open_server_path("data/mirna.csv")
    app.expect_text("195 samples in 1 omic")
    process = app.start_suspended_run()
    app.click_button("Cancel")
    app.expect_text("Cancelled")
    wait_until(lambda: not process.is_running())

    process = app.start_suspended_run()
    app.page.reload()
    app.expect_text("Running")
    process.resume()
    app.expect_text("subtypes in 195 samples")
    app.page.reload()
    app.expect_text("1–15 of 195")

    app.open_step("Take away")
    labels_link = app.screen.get_by_role("link", name="labels.csv").evaluate("link => link.outerHTML")
    analysis_list = open_page(app.server).screen.get_by_role("list", name="data/mirna.csv")
    expect(analysis_list).to_contain_text("subtypes in 195 samples")
    analysis_list.get_by_role("button", name="Delete all").click()
    expect(analysis_list).to_have_count(0)
    assert (data_directory / "mirna.csv").exists()
    app.expect_text("This analysis was deleted")

    # A page that has missed the update still has the link.
    app.screen.evaluate("(screen, html) => screen.insertAdjacentHTML('beforeend', html)", labels_link)
    app.click_link("labels.csv")
    expect(app.page.locator("#download-error")).to_contain_text("This analysis was deleted")


def test_concurrent_jobs_are_isolated(open_page, server, data_directory, tmp_path):
    apps = open_two_cohorts(open_page, server, data_directory, tmp_path)
    process = apps[100].start_suspended_run()
    apps[150].run_job()
    process.resume()
    for n_samples, app in apps.items():
        app.expect_text(f"1–15 of {n_samples}")
        app.open_step("Take away")
        assert len(pd.read_csv(app.download_file("labels.csv"))) == n_samples


def test_jobs_queue_in_a_small_budget_and_a_temporary_server_keeps_nothing(open_page, data_directory, tmp_path):
    with start_server(tmp_path, "--memory", "1GB", "--temporary") as server:
        assert "Nothing is kept" in server.startup_message
        first_app, second_app = open_two_cohorts(open_page, server, data_directory, tmp_path).values()
        expect(first_app.page.locator("footer")).to_contain_text("Nothing is kept")
        process = first_app.start_suspended_run()
        second_app.open_step("Run")
        second_app.click_button("Find subtypes")
        second_app.expect_text("Waiting for other jobs")
        assert server.list_task_processes() == [process]
        process.kill()
        first_app.expect_text("The job was killed")
        second_app.wait_for_result()
        process = first_app.start_suspended_run()
        assert len(list(server.temporary_directory.rglob("mrna.csv"))) == 2

        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(TIMEOUT_SECONDS) == 0
        assert not process.is_running()
        assert not list(server.temporary_directory.iterdir())
        assert not list(tmp_path.rglob("labels.csv"))
        expect(second_app.page.get_by_text("connection to omitype is lost")).to_be_visible()
