"""Isolate analyses from one another's failures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from omitype.exceptions import AnalysisFailedWarning, InputError
from omitype.runtime import progress


class NotApplicableError(InputError):
    """The data do not support an analysis. The message gives the reason and the input to supply."""


@contextmanager
def record_failure(skip_reasons: dict[str, str], name: str) -> Iterator[None]:
    """Store the cause of an exception in `skip_reasons[name]`, and continue. An unexpected one emits a warning."""
    try:
        yield
    except InputError as error:
        skip_reasons[name] = str(error)
    except AnalysisFailedWarning:
        raise  # a warning filter turned a nested failure into an error
    except Exception as error:
        skip_reasons[name] = f"This part failed unexpectedly ({type(error).__name__}: {error})."
        progress.logger.debug("Traceback of %s", name, exc_info=True)
        warnings.warn(f"The report omits {name}. {skip_reasons[name]}", AnalysisFailedWarning, stacklevel=1)
