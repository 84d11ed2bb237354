"""The saved results of one analysis."""

import logging
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from omitype.pipeline.results import ResultOverview
from omitype.web.job_spec import JobSpec
from omitype.web.task_queue import Task
from omitype.web.worker import TaskError
from omitype.web.workspace import RESULT_NAME, SavedResult, Workspace

logger = logging.getLogger("omitype")


class ResultStore(Mapping[str, SavedResult]):
    """Results by id, oldest first. One that cannot be read is logged and left on disk."""

    def __init__(self, directory: Path, workspace: Workspace) -> None:
        self.directory, self.workspace = directory, workspace
        results = []
        for path in directory.glob(f"*/{RESULT_NAME}"):
            try:
                results.append(SavedResult.read(path.parent))
            except (OSError, ValueError, KeyError, TypeError) as error:
                logger.warning("%s cannot be read (%r), so its result is not listed.", path, error)
        self._results = {result.id: result for result in sorted(results, key=lambda result: result.created)}

    def __getitem__(self, result_id: str) -> SavedResult:
        return self._results[result_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def list_newest_first(self) -> list[SavedResult]:
        return list(reversed(self._results.values()))

    def find_result(self, spec: JobSpec | None) -> SavedResult | None:
        return next((result for result in self.list_newest_first() if result.spec == spec), None)

    def find_source(self, spec: JobSpec) -> SavedResult | None:
        return self.get(spec.source_id or "")

    def create_task(
        self,
        function: Callable[[Path], ResultOverview],
        spec: JobSpec,
        working_directory: Path,
        on_success: Callable[[SavedResult], None],
    ) -> Task:
        """Return a task that calls `function` with a staging path, and saves what it writes there as a result."""
        staged_directory = self.workspace.staging_directory / secrets.token_hex(8)

        def save_result(task: Task) -> None:
            if task.state == "done":
                result = SavedResult(self.directory / staged_directory.name, get_timestamp(), spec, task.return_value)
                try:
                    self.workspace.commit_result(result)
                except OSError as error:
                    task.state, task.error = "failed", TaskError(f"The result cannot be saved ({error}).")
                else:
                    self._results[result.id] = result
                    on_success(result)
            shutil.rmtree(staged_directory, ignore_errors=True)

        return Task(partial(function, staged_directory), working_directory, save_result)

    def delete_result(self, result: SavedResult) -> None:
        del self._results[result.id]
        shutil.rmtree(result.directory, ignore_errors=True)
        with suppress(OSError):  # Only an empty directory is removed.
            self.directory.rmdir()


def get_timestamp() -> str:
    return datetime.now().astimezone().isoformat()
