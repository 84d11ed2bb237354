"""Benchmark the web app: upload to result against the command, and the map of 100,000 samples.

python bench/web.py [upload] [large]
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import CACHE, OMITYPE, SHARED, measure_command
from playwright.sync_api import Page, sync_playwright

REPEAT_COUNT = 3
# Pans the map in every frame, and returns the milliseconds between frames.
PAN_SCRIPT = """async () => {
    const canvas = document.querySelector("canvas"), timestamps = [];
    for (let frame = 0; frame <= 200; frame++) {
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key: frame % 2 ? "ArrowLeft" : "ArrowRight" }));
        timestamps.push(await new Promise(requestAnimationFrame));
    }
    return timestamps.slice(1).map((timestamp, index) => timestamp - timestamps[index]);
}"""


@contextmanager
def start_app(*options: object) -> Iterator[tuple[Page, str]]:
    """Start a server and a browser, and yield a blank page and the server's URL."""
    command = [*OMITYPE, "serve", "--port", "0", "--temporary", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            url = next(match[0] for line in server.stdout or () if (match := re.search(r"http://\S+", line)))
            chromium = shutil.which(os.environ.get("OMITYPE_CHROMIUM", "chromium"))
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.set_default_timeout(600_000)
            yield page, url
        finally:
            server.terminate()
            server.wait()


def find_subtypes(page: Page) -> None:
    page.get_by_role("link", name="Run", exact=True).click()
    page.get_by_role("button", name="Find subtypes").click()
    page.wait_for_function("() => document.querySelector('.row-count')?.textContent.includes(' of ')")


def benchmark_upload() -> None:
    cohort_directory = SHARED / "data" / "cohorts" / "tcga_laml"
    command_seconds, page_seconds = [], []
    with start_app() as (page, url), tempfile.TemporaryDirectory() as scratch_directory:
        for repeat in range(REPEAT_COUNT):
            output_directory = Path(scratch_directory, str(repeat))
            page.goto(url)
            page.get_by_text("Try an example").wait_for()
            start = time.perf_counter()
            page.locator("#load_region input[type=file]").set_input_files(sorted(cohort_directory.iterdir()))
            find_subtypes(page)
            page_seconds.append(time.perf_counter() - start)
            command_seconds.append(
                measure_command(*OMITYPE, "run", cohort_directory, "--out", output_directory).seconds
            )
            page.get_by_role("link", name="Take away").click()
            with page.expect_download() as download:
                page.get_by_role("link", name="labels.csv").click()
            if download.value.path().read_bytes() != (output_directory / "labels.csv").read_bytes():
                raise SystemExit("The page's labels differ from the command's.")
    page_median, command_median = statistics.median(page_seconds), statistics.median(command_seconds)
    print(
        f"AML, upload to result: page {page_median:.1f} s (first {page_seconds[0]:.1f} s), "
        f"command {command_median:.1f} s, ratio {page_median / command_median:.2f}; the labels are equal"
    )


def benchmark_large_map() -> None:
    if not (store := CACHE / "web" / "large.zarr").exists():
        measure_command(*OMITYPE, "simulate", "--samples", 100_000, "--features", 1_000, "--omics", 2, "--out", store)
    with start_app("--data", store) as (page, url):
        page.goto(url)
        start = time.perf_counter()
        page.get_by_role("button", name="Open", exact=True).click()
        find_subtypes(page)
        print(f"{page.locator('h1:visible').inner_text()}, from the page: {time.perf_counter() - start:.0f} s")
        for view_name, zoom_count in (("whole", 0), ("zoomed in", 4)):
            for _ in range(zoom_count):
                page.get_by_role("button", name="Zoom in").click()
            intervals = page.evaluate(PAN_SCRIPT)
            frame_rate = 1000 / statistics.mean(intervals)
            print(f"The map, {view_name}: {frame_rate:.0f} frames a second, longest {max(intervals):.0f} ms")


BENCHMARKS = {"upload": benchmark_upload, "large": benchmark_large_map}

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
