"""The directories of a server, and the results that persist in them.

Layout of a workspace, which several servers may share::

    workspace.json
    analyses/ID/analysis.json             the files and settings to restore
    analyses/ID/uploads/                  only if the user keeps them
    analyses/ID/results/ID/result.json    a `SavedResult`
    analyses/ID/results/ID/samples.json   the data of the page's map and table
    analyses/ID/results/ID/output/        the output directory, as the command writes it
    omitype-web-*/                        a running server's staging directory
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from omitype.exceptions import InputError
from omitype.pipeline.results import ResultOverview
from omitype.web.job_spec import JobSpec

FORMAT_VERSION = 1
MARKER_NAME = "workspace.json"
RESULT_NAME = "result.json"
OUTPUT_NAME = "output"
SESSION_PREFIX = "omitype-web-"
LOCK_NAME = "omitype-web.lock"


@dataclass(frozen=True, eq=False)
class SavedResult:
    """The output of a finished job, or an imported model or result. It never changes."""

    directory: Path
    created: str  # ISO 8601
    spec: JobSpec
    overview: ResultOverview

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def output_directory(self) -> Path:
        return self.directory / OUTPUT_NAME

    @classmethod
    def read(cls, directory: Path) -> Self:
        record = json.loads((directory / RESULT_NAME).read_bytes())
        return cls(directory, record["created"], JobSpec(**record["spec"]), ResultOverview(**record["overview"]))


@dataclass(frozen=True)
class Workspace:
    directory: Path
    staging_directory: Path  # on the workspace's file system, so that a rename from it is atomic
    temporary_directory: Path
    is_persistent: bool

    @property
    def analyses_directory(self) -> Path:
        return self.directory / "analyses"

    def commit_result(self, result: SavedResult) -> None:
        """Move a result from the staging directory into the workspace. A crash leaves all of it or nothing."""
        staged_directory = self.staging_directory / result.id
        record = {"created": result.created, "spec": asdict(result.spec), "overview": asdict(result.overview)}
        self.write_json(staged_directory / RESULT_NAME, record)
        result.directory.parent.mkdir(parents=True, exist_ok=True)
        staged_directory.rename(result.directory)

    def write_json(self, path: Path, record: dict[str, Any]) -> None:
        """Replace `path` atomically."""
        staged_path = self.staging_directory / path.name
        staged_path.write_text(json.dumps(record))
        path.parent.mkdir(parents=True, exist_ok=True)
        staged_path.replace(path)


def prepare_workspace_directory(directory: Path) -> None:
    """Create a workspace that only the user can read, or validate an existing one."""
    marker_path = directory / MARKER_NAME
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        if any(directory.iterdir()) and not marker_path.exists():
            message = f"{directory} holds other files. Set `workspace` to a new or empty directory."
            raise InputError(message, path=directory, parameter="workspace")
        directory.chmod(0o700)
        if not marker_path.exists():
            marker_path.write_text(json.dumps({"format_version": FORMAT_VERSION}))
    except OSError as error:
        message = (
            f"{directory} cannot be written ({error.strerror}). Set `workspace` to another directory, or `temporary`."
        )
        raise InputError(message, path=directory, parameter="workspace") from None


@contextmanager
def open_session_directory(parent: Path) -> Iterator[Path]:
    """Yield a private temporary directory in `parent`, after deleting those that killed servers left there."""
    for lock_path in parent.glob(f"{SESSION_PREFIX}*/{LOCK_NAME}"):
        with suppress(OSError), FileLock(lock_path, blocking=False):  # A running server's lock raises TimeoutError.
            shutil.rmtree(lock_path.parent)
    with (
        tempfile.TemporaryDirectory(prefix=SESSION_PREFIX, dir=parent, ignore_cleanup_errors=True) as directory,
        FileLock(Path(directory, LOCK_NAME)),
    ):
        yield Path(directory).resolve()
