"""Report progress to a listener. The library itself prints nothing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum, auto

logger = logging.getLogger("omitype")

# Called with a stage's label and its completed fraction: None at its start, and 1.0 at its end.
# The label is for people. Code that must know the step calls `get_phase`.
type Listener = Callable[[str, float | None], None]


class Phase(StrEnum):
    """A step of a job, which consists of any number of stages."""

    READING = auto()
    PREPROCESSING = auto()
    PROJECTION = auto()
    CLUSTERING = auto()
    LABELING = auto()
    WRITING = auto()
    ASSESSMENT = auto()


_listener: ContextVar[Listener] = ContextVar("listener", default=lambda label, fraction: None)
_phase: ContextVar[Phase | None] = ContextVar("phase", default=None)


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    """Send the progress of the enclosed stages to `listener`."""
    with _listener.set(listener):
        yield


@contextmanager
def enter_phase(phase: Phase) -> Iterator[None]:
    """Assign the enclosed stages to `phase`."""
    with _phase.set(phase):
        yield


def get_phase() -> Phase | None:
    """Return the innermost phase, if any."""
    return _phase.get()


@contextmanager
def track_stage(label: str) -> Iterator[Callable[[float], None]]:
    """Announce a stage. The yielded function takes its completed fraction."""
    listener = _listener.get()
    listener(label, None)
    yield lambda fraction: listener(label, min(fraction, 0.999))
    listener(label, 1.0)
