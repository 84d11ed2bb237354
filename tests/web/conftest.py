import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from web.driver import TIMEOUT_SECONDS, AppPage, start_server

from omitype.pipeline import write_example


@pytest.fixture(scope="module")  # Playwright occupies the event loop, which other modules' tests need.
def browser():
    if not (chromium := shutil.which(os.environ.get("OMITYPE_CHROMIUM", "chromium"))):
        reason = "Chromium is absent; put `chromium` on PATH, or name it in OMITYPE_CHROMIUM"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("web") / "data"
    write_example(directory)
    return directory


@pytest.fixture(scope="session")
def server(tmp_path_factory, data_directory):
    options = "--data", data_directory, "--memory", "4GB", "--max-upload", "2MB"
    with start_server(tmp_path_factory.mktemp("web"), *options) as server:
        yield server


@pytest.fixture
def open_page(browser):
    """Return a function that opens a server's page. No page may raise a script error or contact another origin."""
    pages, violations = [], []

    def open_page(server, url=None):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        pages.append(page)
        page.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page.on("pageerror", lambda error: violations.append(error))
        page.on("request", lambda request: request.url.startswith(server.origin) or violations.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else violations.append(dialog))
        page.goto(url or server.url)
        return AppPage(page, server)

    yield open_page
    for page in pages:
        page.close()
    assert not violations


@pytest.fixture
def app(open_page, server):
    return open_page(server)
