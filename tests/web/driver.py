"""Start `omitype serve`, and drive its page."""

import os
import re
import shlex
import subprocess
import sys
import time
import zipfile
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect

from omitype.cli import main

TIMEOUT_SECONDS = float(os.environ.get("OMITYPE_BROWSER_TIMEOUT", 120))
MAX_TAB_PRESSES = 120


class Server(NamedTuple):
    url: str
    process: psutil.Popen
    temporary_directory: Path
    home_directory: Path
    startup_message: str

    @property
    def origin(self):
        return "{0.scheme}://{0.netloc}".format(urlsplit(self.url))

    @property
    def token(self):
        return self.url.partition("token=")[2]

    def get_analysis_url(self, app):
        """Return this server's URL of the analysis that `app` shows."""
        return f"{self.url}&{urlsplit(app.page.url).query}"

    def list_task_processes(self):
        """Return the processes whose working directory holds uploads."""
        processes = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if Path(child.cwd()).is_relative_to(self.temporary_directory):
                    processes.append(child)
        return processes


@contextmanager
def start_server(root, *options):
    """Run a server whose home and temporary directories are in `root`."""
    temporary_directory, home_directory = root / "tmp", root / "home"
    temporary_directory.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"TMPDIR": str(temporary_directory), "HOME": str(home_directory), "XDG_DATA_HOME": ""}
    environment.setdefault("MPLCONFIGDIR", str(root.parent / "matplotlib"))  # One font cache serves all servers.
    command = [sys.executable, "-m", "omitype", "serve", "--port", "0", *map(str, options)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            message = ""
            while "Ctrl-C" not in message:
                line = process.stdout.readline()
                assert line, "The server exited."
                message += line
            yield Server(re.search(r"http://\S+", message)[0], process, temporary_directory, home_directory, message)
        finally:
            if process.poll() is None:
                process.terminate()
            process.wait(TIMEOUT_SECONDS)


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := predicate()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def run_command(command, directory, *options, output_name="labels.csv"):
    """Run a command that the page shows in `directory`, and return the bytes of one output file."""
    arguments = shlex.split(command)[1:]
    with chdir(directory):
        assert main([*arguments, "--quiet", *options]) == 0
    return Path(directory, arguments[-1], output_name).read_bytes()


def extract_archive(path, directory):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(directory)


class AppPage:
    """The app's page, by the roles and names that a user sees."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.screen = page.locator("[data-screen]:visible")

    def open_step(self, step):
        self.page.get_by_role("navigation", name="Steps").get_by_role("link", name=step).click()
        expect(self.page.locator("header [aria-current]")).to_contain_text(step)

    def upload_files(self, *paths):
        self.screen.locator("input[type=file]").set_input_files(paths)

    def open_server_path(self, name):
        self.screen.get_by_label("open a file or directory").select_option(name)
        self.click_button("Open")

    def click_button(self, name):
        self.screen.get_by_role("button", name=name, exact=True).first.click()

    def click_link(self, name):
        self.screen.get_by_role("link", name=name).first.click()

    def expand_details(self, title):
        self.screen.locator("summary", has_text=title).click()

    def get_control(self, title, group=None):
        scope = self.screen.get_by_role("group", name=group, exact=True) if group else self.screen
        return scope.get_by_label(title).locator("visible=true").first

    def enter_text(self, title, text, group=None):
        self.get_control(title, group).fill(text)
        self.page.keyboard.press("Enter")

    def expect_text(self, text):
        expect(self.screen).to_contain_text(text, use_inner_text=True)

    def get_row(self, name):
        return self.screen.get_by_role("listitem").filter(has=self.page.locator("[data-name]")).filter(has_text=name)

    def download_file(self, link_name, destination=None):
        with self.page.expect_download() as download:
            self.click_link(link_name)
        if destination:
            download.value.save_as(destination)
        return destination or download.value.path()

    def get_command(self):
        return self.screen.locator("pre").inner_text()

    def run_job(self, button_name="Find subtypes"):
        self.open_step("Run")
        self.click_button(button_name)
        self.wait_for_result()

    def wait_for_result(self):
        self.page.wait_for_url("**#explore")

    def start_suspended_run(self):
        """Start a run and suspend its process, so that it lasts as long as the test needs."""
        self.open_step("Run")
        wait_until(lambda: not self.server.list_task_processes())
        self.click_button("Find subtypes")
        (process,) = wait_until(self.server.list_task_processes)
        process.suspend()
        self.expect_text("Running")
        return process

    def tab_to(self, name):
        for _ in range(MAX_TAB_PRESSES):
            self.page.keyboard.press("Tab")
            if name in self.page.locator(":focus, body").last.aria_snapshot().partition("\n")[0]:
                return
        raise AssertionError(f"The keyboard does not reach {name}")

    def activate_by_keyboard(self, name, key="Enter"):
        self.tab_to(name)
        self.page.keyboard.press(key)
