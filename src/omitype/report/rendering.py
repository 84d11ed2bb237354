"""Render figures, in this process and in a second one, since Matplotlib uses one core.

The second process starts before the fit, so that it has imported Matplotlib by the time of the report.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PRELOADED_MODULES = (
    "omitype.report.plots.heatmaps",
    "matplotlib.backends.backend_svg",
    "matplotlib.backends.backend_pdf",
)

type FigureSize = tuple[float, float]  # in inches


class FigureJob(NamedTuple):
    """A figure to draw, and the files to save it to."""

    plot: Callable[..., Figure]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    paths: Sequence[Path]

    def render(self) -> FigureSize:
        """Draw and save the figure."""
        from omitype.report.plots.style import save_figure

        figure = self.plot(*self.args, **self.kwargs)
        save_figure(figure, self.paths)
        return figure.get_figwidth(), figure.get_figheight()


_submit: ContextVar[Callable[[FigureJob], Future[FigureSize | None]] | None] = ContextVar("submit", default=None)


def submit_figure(job: FigureJob) -> Future[FigureSize | None] | None:
    """Queue a job for the second process, if there is one. Its result is None if it failed there for any reason."""
    submit = _submit.get()
    return submit(job) if submit else None


@contextmanager
def use_figure_process() -> Iterator[None]:
    """Share the figures of the enclosed reports with a second process."""
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve_jobs()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}

    def call_process(job: FigureJob) -> FigureSize | None:
        assert process.stdin and process.stdout
        with suppress(Exception):  # the caller renders the figure itself then, and reports any error
            pickle.dump(pickle.dumps(job), process.stdin)  # as bytes, so that a failure leaves the stream intact
            process.stdin.flush()
            return pickle.load(process.stdout)
        return None

    process, pool = subprocess.Popen(command, env=environment, **pipes), ThreadPoolExecutor(1)
    with _submit.set(lambda job: pool.submit(call_process, job)):
        try:
            yield
        finally:
            process.kill()
            pool.shutdown(cancel_futures=True)
            process.communicate()


def serve_jobs() -> None:
    """Render the jobs that arrive on standard input, until it is closed."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    for name in PRELOADED_MODULES:
        import_module(name)
    while True:
        message, size = pickle.load(sys.stdin.buffer), None
        with suppress(Exception):
            size = pickle.loads(message).render()
        pickle.dump(size, replies)
        replies.flush()
