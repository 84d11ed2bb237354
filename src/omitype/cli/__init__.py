"""The `omitype` command: parse the arguments, call the pipeline, and map exceptions to exit statuses."""

import errno
import gc
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from omitype.cli import startup
from omitype.cli.commands import COMMANDS
from omitype.cli.parser import parse_arguments
from omitype.exceptions import AnalysisFailedWarning, InputError

EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
GC_THRESHOLD = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    return _run_command(parse_arguments(sys.argv[1:] if argv is None else list(argv)))


def script() -> None:
    """Run `main` as the entry point of a process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # batch schedulers stop jobs with SIGTERM
    # Some OpenBLAS kernels set this floating-point flag on finite values.
    warnings.filterwarnings("ignore", "invalid value encountered in matmul", RuntimeWarning)
    warnings.filterwarnings("ignore", category=AnalysisFailedWarning)  # the closing message has it
    # Cycle detection among the libraries' objects, during import and at exit, takes a tenth of a small run.
    gc.set_threshold(GC_THRESHOLD)
    # By default, idle BLAS threads spin for 2^26 cycles on cores that other threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    startup.start_fork_server(sys.argv[1:])
    with startup.skip_optional_imports():
        arguments = parse_arguments(sys.argv[1:])
    exit_status = _run_command(arguments)
    if exit_status == EXIT_INTERRUPTED:
        os._exit(exit_status)  # does not wait for running tasks
    gc.freeze()
    sys.exit(exit_status)


def _run_command(arguments: Namespace) -> int:
    from omitype.cli import terminal

    try:
        with terminal.display_progress(arguments.quiet):
            lines = _execute_command(arguments)
    except InputError as error:
        terminal.print_error(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        terminal.print_error("Stopped.", _get_resume_command(arguments))
        return EXIT_INTERRUPTED
    except MemoryError:
        terminal.print_error("Out of memory. Set `memory` to the amount that is free.")
        return EXIT_FAILURE
    except ConnectionError as error:
        terminal.print_error(str(error), _get_resume_command(arguments))
        return EXIT_FAILURE
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            terminal.print_error(f"The disk is full ({error}). Free some space.", _get_resume_command(arguments))
        else:
            terminal.print_error(f"{error}.")
        is_bad_path = isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError)
        return EXIT_BAD_INPUT if is_bad_path else EXIT_FAILURE
    with suppress(BrokenPipeError):
        terminal.print_lines(lines)
    return 0


def _execute_command(arguments: Namespace) -> list[str]:
    from omitype.runtime import cluster

    with cluster.resources(*(getattr(arguments, name, None) for name in ("memory", "workers", "scheduler"))):
        return COMMANDS[arguments.command].import_module().execute_command(arguments)


def _get_resume_command(arguments: Namespace) -> str | None:
    return arguments.command_line if COMMANDS[arguments.command].is_resumable else None
