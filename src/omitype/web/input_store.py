"""Where the file sets of one analysis are stored, and how they are restored after a restart."""

import asyncio
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from omitype.exceptions import InputError
from omitype.web.file_set import FileSet
from omitype.web.task_queue import TaskQueue
from omitype.web.workspace import Workspace

STATE_NAME = "analysis.json"


class InputStore:
    """Uploads are in the temporary directory, or in the analysis' `directory` if the user keeps them."""

    def __init__(self, directory: Path, workspace: Workspace, queue: TaskQueue, on_change: Callable[[], None]) -> None:
        self.directory, self.workspace, self.queue = directory, workspace, queue
        self._saved_state: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            self._saved_state = json.loads((directory / STATE_NAME).read_bytes())
        self.keeps_uploads = bool(self._saved_state.get("keeps_uploads"))
        self.is_moving = False
        upload_directory = self._get_upload_directory(self.keeps_uploads)
        self.file_sets = {
            name: FileSet(upload_directory / name, queue, on_change) for name in ("cohort", "new_samples")
        }

    async def move_uploads(self, keeps_uploads: bool) -> Path:
        """Copy the uploads to their new location and use them there. Return the old one, for the caller to delete."""
        source, destination = self._get_upload_directory(self.keeps_uploads), self._get_upload_directory(keeps_uploads)
        self.is_moving = True
        try:
            source.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(shutil.copytree, source, destination, dirs_exist_ok=True)
        except OSError as error:
            shutil.rmtree(destination, ignore_errors=True)
            raise InputError(f"The uploads cannot be copied ({error}). Check the server's disk.") from None
        finally:
            self.is_moving = False
        self.queue.cancel_tasks(source)
        self.keeps_uploads = keeps_uploads
        for name, file_set in self.file_sets.items():
            file_set.directory = destination / name
            file_set.inspect_files()
        return source

    def delete_uploads(self) -> None:
        self.queue.cancel_tasks(upload_directory := self._get_upload_directory(self.keeps_uploads))
        shutil.rmtree(upload_directory, ignore_errors=True)

    def save_state(self) -> None:
        file_sets = {name: file_set.serialize_state() for name, file_set in self.file_sets.items()}
        state = {"keeps_uploads": self.keeps_uploads, "file_sets": file_sets}
        with suppress(OSError):  # A full disk is reported when it affects a result or an upload.
            self.workspace.write_json(self.directory / STATE_NAME, state)

    def delete_state(self) -> None:
        with suppress(OSError):  # The directory stays if another server has added a result to it.
            (self.directory / STATE_NAME).unlink()
            self.directory.rmdir()

    def restore_state(self, data_directory: Path | None) -> None:
        """Load the files and settings that an earlier server saved. Further calls do nothing."""
        for name, state in self._saved_state.pop("file_sets", {}).items():
            self.file_sets[name].restore_state(state, data_directory)

    def _get_upload_directory(self, keeps_uploads: bool) -> Path:
        return self.directory / "uploads" if keeps_uploads else self.workspace.temporary_directory / self.directory.name
