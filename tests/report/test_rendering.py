"""A second process renders the same figures as the first, and its failures lose none."""

import pandas as pd
import psutil
import pytest

from omitype import report
from omitype.exceptions import AnalysisFailedWarning
from omitype.report.rendering import FigureJob, submit_figure, use_figure_process

COUNTS = pd.DataFrame([[5, 1], [0, 7]], ["1", "2"], ["a", "b"])


def write_page(directory, *plots):
    page = report.Page(directory)
    with page.add_section("figures", "Figures"):
        for index, plot in enumerate(plots):
            page.add_figure(f"figure{index}", "A caption.", plot, COUNTS)
    return page.write("Title").read_text()


def test_both_processes_write_the_same_files(tmp_path):
    first, second = (FigureJob(report.cross_table, [COUNTS], {}, [tmp_path / f"{name}.svg"]) for name in "ab")
    with use_figure_process():
        assert submit_figure(first._replace(plot=lambda counts: None)).result() is None  # cannot be pickled
        assert submit_figure(first._replace(args=[None])).result() is None  # raises in the second process
        assert submit_figure(first).result() == second.render()
        html = write_page(tmp_path / "two", *[report.cross_table] * 4)
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    assert html == write_page(tmp_path / "one", *[report.cross_table] * 4)


def test_a_killed_process_loses_no_figure(tmp_path):
    previous_children = set(psutil.Process().children())
    with use_figure_process():
        (child,) = set(psutil.Process().children()) - previous_children
        child.kill()
        html = write_page(tmp_path / "two", report.cross_table, report.cross_table)
    assert html == write_page(tmp_path / "one", report.cross_table, report.cross_table)
    assert not child.is_running()


def test_a_failed_figure_is_explained_in_its_position(tmp_path):
    with use_figure_process(), pytest.warns(AnalysisFailedWarning, match="figure0"):
        html = write_page(tmp_path, len, report.cross_table)
    assert html.index("failed unexpectedly") < html.index("figure1.svg")
