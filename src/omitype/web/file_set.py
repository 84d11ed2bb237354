"""The input files of a job, uploaded or opened in place, with their roles and settings."""

import hashlib
import tempfile
import unicodedata
from collections.abc import AsyncIterable, Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from omitype.exceptions import InputError
from omitype.pipeline.inspection import FileInspection, inspect_file
from omitype.web.settings import ALL_OMICS, Setting, Settings
from omitype.web.task_queue import Task, TaskQueue
from omitype.web.worker import TaskError

MAX_FILE_COUNT = 100
MAX_NAME_BYTES = 200


@dataclass(eq=False)
class InputFile:
    name: str
    path: str  # as the command takes it, in the file set's directory
    fingerprint: str  # changes with the content
    upload_size: int | None = None  # None for a file that is opened in place
    chosen_role: str = ""
    omic_name: str = ""  # the NAME of the command's NAME=PATH
    replaces_file: bool = False
    inspection_task: Task = field(init=False)
    import_task: Task | None = field(init=False, default=None)

    @property
    def inspection(self) -> FileInspection:
        return self.inspection_task.return_value or FileInspection()

    @property
    def role(self) -> str:
        return self.chosen_role or self.inspection.role

    @property
    def omics(self) -> list[str]:
        """The names of the omics that the file supplies."""
        names = self.inspection.omics if self.role == "omic" else []
        if not self.omic_name:
            return names
        return [f"{self.omic_name}_{name}" if len(names) > 1 else self.omic_name for name in names]


class FileSet:
    """`on_change` is called after each change to the files, their inspections or the settings."""

    def __init__(self, directory: Path, queue: TaskQueue, on_change: Callable[[], None]) -> None:
        self.directory, self.queue, self.on_change = directory, queue, on_change
        self.files: dict[str, InputFile] = {}
        self.settings = Settings()
        self.reset_parameters: list[str] = []  # those that the last removal of files discarded
        self.pending_upload_count = 0

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def used_files(self) -> list[InputFile]:
        return sorted((file for file in self.files.values() if file.role != "unused"), key=lambda file: file.path)

    @property
    def omics(self) -> list[str]:
        return [omic for file in self.used_files for omic in file.omics]

    @property
    def is_inspected(self) -> bool:
        return not (self.pending_upload_count or any(file.inspection_task.is_active for file in self.files.values()))

    @property
    def is_ready(self) -> bool:
        return self.is_inspected and bool(self.get_fingerprints("omic"))

    def get_fingerprints(self, role: str | None = None) -> set[str]:
        return {file.fingerprint for file in self.used_files if role in (None, file.role)}

    def get_paths_by_role(self) -> dict[str, list[str]]:
        """Return the command's arguments by role. A directory or an archive also fills the roles of its members."""
        paths: dict[str, list[str]] = {}
        for file in self.used_files:
            is_named = file.role == "omic" and file.omic_name
            paths.setdefault(file.role, []).append(f"{file.omic_name}={file.path}" if is_named else file.path)
        for file in self.used_files:
            for role in file.inspection.side_roles if file.role == "omic" else ():
                paths.setdefault(role, [file.path])
        return paths

    def find_file(self, error: TaskError | None) -> InputFile | None:
        """Return the innermost file or directory that contains the path of `error`."""
        if error is None or error.path is None:
            return None
        matches = [file for file in self.used_files if Path(error.path).is_relative_to(file.path)]
        return max(matches, key=lambda file: len(file.path), default=None)

    async def receive_upload(self, name: str, chunks: AsyncIterable[bytes], size: int) -> None:
        """Store an upload. It replaces a file of the same name only once it is complete."""
        _check_file_name(name)
        self._check_file_count(name)
        self.pending_upload_count += 1
        try:
            self.on_change()
            self.directory.mkdir(parents=True, exist_ok=True)
            digest = hashlib.sha256()
            with tempfile.TemporaryDirectory(dir=self.directory.parent) as partial_directory:
                with (partial_path := Path(partial_directory, "upload")).open("wb") as stream:
                    async for chunk in chunks:
                        stream.write(chunk)
                        digest.update(chunk)
                replaces_file = self._discard_file(name)
                partial_path.replace(self.directory / name)
            # Without the prefix, the command would parse these names as an option or a home directory.
            path = f"./{name}" if name[0] in "-~" else name
            self._add_file(InputFile(name, path, f"{path}:{digest.hexdigest()}", size, replaces_file=replaces_file))
        except OSError as error:
            raise InputError(f"{name}: it cannot be saved ({error.strerror}). Check the server's disk.") from None
        finally:
            self.pending_upload_count -= 1
            self._handle_change()

    def open_path(self, name: str, path: Path) -> None:
        """Add a file or directory of the server, which is read in place."""
        self._check_file_count(name)
        try:
            fingerprint = _compute_path_fingerprint(path)
        except OSError as error:
            raise InputError(f"{name}: it cannot be opened ({error.strerror}). Reload the page.") from None
        self._add_file(InputFile(name, str(path), fingerprint, replaces_file=self._discard_file(name)))
        self._handle_change()

    def add_local_file(self, name: str) -> None:
        """Add a file that has been written to this set's directory, as if it were uploaded."""
        content = (self.directory / name).read_bytes()
        self._add_file(InputFile(name, name, f"{name}:{hashlib.sha256(content).hexdigest()}", len(content)))
        self._handle_change()

    def remove_file(self, name: str) -> None:
        self._discard_file(name)
        self._handle_change()

    def set_role(self, name: str, role: str) -> None:
        if file := self.files.get(_normalize_name(name)):
            file.chosen_role = role
            self._handle_change()

    def set_omic_name(self, name: str, omic_name: str) -> None:
        if set(omic_name) & set("=/\\") or omic_name.strip().startswith("-"):
            raise InputError(f"An omic's name must not contain =, / or \\, nor start with -, got {omic_name}.")
        if file := self.files.get(_normalize_name(name)):
            file.omic_name = omic_name.strip()
            self._handle_change()

    def set_setting(self, parameter: str, omic: str, index: int, text: str, role: str) -> None:
        """Set an option for the files of `omic`, else for those of `role`, else for the omic files."""
        if omic == ALL_OMICS:
            fingerprints = self.get_fingerprints(role) or self.get_fingerprints("omic")
        else:
            fingerprints = {file.fingerprint for file in self.used_files if omic in file.omics}
        self.settings.set_text(parameter, omic, index, text, fingerprints)
        self.reset_parameters = []
        self._handle_change()

    def reset_settings(self, predicate: Callable[[Setting], bool]) -> None:
        """Discard the settings that satisfy `predicate`, and record their names for the page."""
        if parameters := self.settings.discard_settings(predicate):
            self.reset_parameters = list(dict.fromkeys([*self.reset_parameters, *parameters]))

    def inspect_files(self) -> None:
        for file in list(self.files.values()):
            self._add_file(file)

    def serialize_state(self) -> dict[str, Any]:
        names = ("name", "path", "fingerprint", "upload_size", "chosen_role", "omic_name")
        return {
            "files": [{name: getattr(file, name) for name in names} for file in self.files.values()],
            "settings": [asdict(setting) for setting in self.settings.to_list()],
        }

    def restore_state(self, state: dict[str, Any], data_directory: Path | None) -> None:
        """Restore the files that are still available, and their settings."""
        files = [InputFile(**record) for record in state["files"]]
        available_files = [file for file in files if self._is_available(file, data_directory)]
        if available_files != files and all(file.upload_size is None for file in available_files):
            return  # The rest of a set would pass for the whole. Kept uploads must stay reachable, though.
        self.settings = Settings(Setting(**record) for record in state["settings"])
        for file in available_files:
            if file.upload_size is None:
                file.fingerprint = _compute_path_fingerprint(Path(file.path))
            self._add_file(file)

    def _is_available(self, file: InputFile, data_directory: Path | None) -> bool:
        root = data_directory if file.upload_size is None else self.directory
        return root is not None and (path := self.directory / file.path).is_relative_to(root) and path.exists()

    def _handle_change(self) -> None:
        fingerprints = self.get_fingerprints()
        self.reset_settings(lambda setting: fingerprints.isdisjoint(setting.fingerprints))
        self.on_change()

    def _check_file_count(self, name: str) -> None:
        if len(self.files.keys() - {_normalize_name(name)}) + self.pending_upload_count >= MAX_FILE_COUNT:
            raise InputError(f"{name}: the limit is {MAX_FILE_COUNT} files. Upload a directory as one zip archive.")

    def _add_file(self, file: InputFile) -> None:
        def finish_inspection(task: Task) -> None:
            if task.state != "cancelled":
                self._handle_change()

        self.directory.mkdir(parents=True, exist_ok=True)
        task = Task(partial(inspect_file, file.path), self.directory, finish_inspection)
        file.inspection_task, file.import_task = self.queue.submit(task), None
        self.files[_normalize_name(file.name)] = file

    def _discard_file(self, name: str) -> bool:
        """Delete a file from the set, and return whether there was one."""
        if (file := self.files.pop(_normalize_name(name), None)) is None:
            return False
        for task in filter(None, (file.inspection_task, file.import_task)):
            task.cancel()
        if file.upload_size is not None:
            (self.directory / file.name).unlink(missing_ok=True)
        return True


def _compute_path_fingerprint(path: Path) -> str:
    status = path.stat()
    return f"{path}:{status.st_size}:{status.st_mtime_ns}"


def _normalize_name(name: str) -> str:
    """Return one key for the names that some file systems treat as equal."""
    return unicodedata.normalize("NFC", name).casefold()


def _check_file_name(name: str) -> None:
    has_control_character = any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if has_control_character or "\\" in name or Path(name).name != name or not name.strip(". "):
        raise InputError(f"{name!r} is not a plain file name. Rename the file.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"{name[:60]}…: its name is longer than {MAX_NAME_BYTES} bytes. Rename the file.")
