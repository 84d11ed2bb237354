"""The output directory. Earlier results stay intact until the new ones are complete, and no other file is touched."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from omitype.exceptions import InputError
from omitype.io import store
from omitype.runtime import scratch
from omitype.storage import paths, serialization, workspace, zarr_group
from omitype.storage.locking import lock_directory, use_temporary_directory
from omitype.storage.paths import AnyPath, PathArgument, RemotePath
from omitype.storage.workspace import WORK_DIRECTORY_NAME

SUMMARY_NAME = "summary.json"
CHECKPOINT_PREFIX = "checkpoints-"
LABEL_DECIMALS = 4
# Written by file managers and open spreadsheets.
IGNORED_FILES = (".DS_Store", "Thumbs.db", "desktop.ini", ".~lock.", "~$")


@dataclass(frozen=True)
class OutputDirectory[P: (Path, RemotePath)](ABC):
    """Where a job publishes its results. It writes them to the local directory `staged` first."""

    directory: P
    job: str
    staged: Path

    @property
    def work_directory(self) -> P:
        """The location of checkpoints, scratch data and unpublished results."""
        return self.directory / WORK_DIRECTORY_NAME

    def create_checkpoint_directory(self, fingerprint: str) -> P:
        """Return the directory for the checkpoints of these inputs, and remove those of other inputs."""
        directory = self.work_directory / f"{CHECKPOINT_PREFIX}{fingerprint}"
        self.remove_checkpoints(keep=directory)
        directory.mkdir(exist_ok=True)
        return directory

    def remove_checkpoints(self, keep: AnyPath | None = None) -> None:
        """Remove all checkpoint directories but `keep`."""
        for entry in list(self.work_directory.iterdir()):
            if entry.name.startswith(CHECKPOINT_PREFIX) and entry != keep:
                paths.remove_tree(entry)

    def write_labels(self, table: pd.DataFrame) -> None:
        """Stage labels.csv, with the index of `table` as the column "sample"."""
        from omitype.storage.csv_writer import write_csv

        write_csv(table, self.staged / "labels.csv", "sample", LABEL_DECIMALS)

    def publish(self, summary: dict[str, Any]) -> dict[str, Any]:
        """Replace the earlier results with the staged ones, and return the summary as it was written."""
        summary = summary | {"job": self.job, "files": _list_local_results(self.staged)}
        # JSON has no NaN.
        summary = json.loads(json.dumps(summary, default=serialization.to_json_value), parse_constant=lambda _: None)
        text = json.dumps(summary, indent=2, ensure_ascii=False) + "\n"
        (self.staged / SUMMARY_NAME).write_text(text, encoding="utf-8")
        self.check_replaceable()
        self.commit()
        self.finish_commit()
        return summary

    def check_replaceable(self) -> None:
        """Reject a directory that holds anything but earlier results of the same kind of job."""
        result_names: set[str] = set()
        job = self.job
        try:
            old_summary: Any = json.loads((self.directory / SUMMARY_NAME).read_bytes())
            result_names, job = {SUMMARY_NAME, *old_summary["files"]}, old_summary["job"]
        except InputError, ConnectionError:
            raise
        except OSError, ValueError, KeyError, TypeError:
            pass
        if foreign_names := [name for name in self.list_results() if name not in result_names]:
            raise InputError(
                f"{self.directory} holds {foreign_names[0]}, which omitype did not write as part of the results there. "
                "Give `out` a new or empty directory, or move that file.",
                parameter="out",
            )
        if job != self.job:
            message = f"{self.directory} holds the results of omitype {job}. Give `out` another directory."
            raise InputError(message, parameter="out")

    @abstractmethod
    def list_results(self) -> list[str]:
        """Return the files in the directory. A Zarr group is listed by its direct members."""

    @abstractmethod
    def commit(self) -> None:
        """Record the staged results as complete, in the work directory."""

    @abstractmethod
    def finish_commit(self) -> None:
        """Move committed results into place, with the summary last. It can be interrupted and called again."""


class _LocalOutputDirectory(OutputDirectory[Path]):
    def list_results(self) -> list[str]:
        return _list_local_results(self.directory)

    def commit(self) -> None:
        self.staged.rename(self.work_directory / "ready")

    def finish_commit(self) -> None:
        ready, outgoing, replaced = (self.work_directory / name for name in ("ready", "outgoing", "replaced"))
        if ready.exists():
            if not replaced.exists():
                outgoing.mkdir(exist_ok=True)
                for entry in sorted(self.directory.iterdir(), key=lambda entry: entry.name != SUMMARY_NAME):
                    if entry != self.work_directory:
                        entry.rename(outgoing / entry.name)
                outgoing.rename(replaced)
            for entry in sorted(ready.iterdir(), key=lambda entry: entry.name == SUMMARY_NAME):
                entry.rename(self.directory / entry.name)
            ready.rmdir()
        shutil.rmtree(replaced, ignore_errors=True)


@dataclass(frozen=True)
class _RemoteOutputDirectory(OutputDirectory[RemotePath]):
    """An object store has no rename and no lock. A manifest commits results, and the latest writer owns the prefix."""

    writer_id: str = field(default_factory=lambda: uuid4().hex)

    @property
    def owner_path(self) -> RemotePath:
        return self.work_directory / "owner"

    def is_owner(self) -> bool:
        with suppress(FileNotFoundError):
            return self.owner_path.read_bytes() == self.writer_id.encode()
        return False

    def list_results(self) -> list[str]:
        results = set()
        for name in self._list_objects():
            parts = name.split("/")
            depth = next((index + 2 for index, part in enumerate(parts) if part.endswith(".zarr")), len(parts))
            results.add("/".join(parts[:depth]))
        return sorted(name for name in results if not name.rpartition("/")[2].startswith(IGNORED_FILES))

    def commit(self) -> None:
        names, prefix = paths.list_files(self.staged), f"ready-{self.writer_id}"
        paths.upload_files(self.staged, self.work_directory / prefix, names)
        manifest = {"prefix": prefix, "files": names, "obsolete": sorted(set(self._list_objects()) - set(names))}
        if not self.is_owner():
            message = f"Another omitype process has started writing to {self.directory}. Choose another path."
            raise InputError(message, parameter="out")
        (self.work_directory / "commit.json").write_bytes(json.dumps(manifest).encode())

    def finish_commit(self) -> None:
        manifest_path = self.work_directory / "commit.json"
        if not manifest_path.is_file():
            return
        manifest = json.loads(manifest_path.read_bytes())
        ready = self.work_directory / manifest["prefix"]
        # A group's metadata mark it as complete, as the summary does for the whole directory.
        group_markers = [name for name in manifest["files"] if name.endswith(f".zarr/{zarr_group.METADATA_NAME}")]
        other_names = set(manifest["files"]) - {SUMMARY_NAME, *group_markers}
        self.directory.delete_objects([SUMMARY_NAME])
        self.directory.delete_objects([*group_markers, *manifest["obsolete"]])
        for names in (other_names, group_markers, [SUMMARY_NAME]):
            paths.map_requests(lambda name: (ready / name).copy(self.directory / name), names)
        manifest_path.unlink()

    def _list_objects(self) -> list[str]:
        return [name for name in self.directory.list_objects() if not name.startswith(f"{WORK_DIRECTORY_NAME}/")]


def open_output_directory(out: PathArgument, job: str) -> AbstractContextManager[OutputDirectory[Any]]:
    """Claim a local or remote output directory. Checkpoints outlive an interruption or a fault, but not bad input."""
    directory = paths.parse_path(out)
    return _open_local(directory, job) if isinstance(directory, Path) else _open_remote(directory, job)


@contextmanager
def open_store_output(out: PathArgument) -> Iterator[AnyPath]:
    """Check that a store can be written to `out`, and keep scratch data beside it, where workers have access."""
    path = paths.parse_path(out).resolve()
    zarr_group.check_replaceable(path, store.KIND)
    if isinstance(path, RemotePath):
        with workspace.use_remote_scratch(path / WORK_DIRECTORY_NAME):
            yield path
        return
    with (
        lock_directory(path.parent / f".{path.name}.scratch", path) as work_directory,
        use_temporary_directory(work_directory / "tiles") as scratch_directory,
        scratch.use_scratch_directory(scratch_directory),
    ):
        yield path


@contextmanager
def _open_local(directory: Path, job: str) -> Iterator[OutputDirectory[Path]]:
    output = _LocalOutputDirectory(directory, job, directory / WORK_DIRECTORY_NAME / "staged")
    is_resumed = output.work_directory.exists()
    if not is_resumed:
        output.check_replaceable()
    with lock_directory(output.work_directory, directory):
        try:
            with (
                use_temporary_directory(output.staged),
                use_temporary_directory(output.work_directory / "scratch") as scratch_directory,
                scratch.use_scratch_directory(scratch_directory),
            ):
                output.finish_commit()
                output.check_replaceable()
                yield output
        except InputError:
            if not is_resumed:
                output.remove_checkpoints()
            raise
        output.remove_checkpoints()


@contextmanager
def _open_remote(directory: RemotePath, job: str) -> Iterator[OutputDirectory[RemotePath]]:
    directory.check_access()
    with use_temporary_directory() as staged:
        output = _RemoteOutputDirectory(directory, job, staged)
        if is_resumed := output.work_directory.is_dir():
            output.finish_commit()
        output.check_replaceable()
        output.owner_path.write_bytes(output.writer_id.encode())
        try:
            with workspace.use_remote_scratch(output.work_directory / f"scratch-{output.writer_id}"):
                yield output
        except InputError:
            if not is_resumed and output.is_owner() and not (output.work_directory / "commit.json").is_file():
                paths.remove_tree(output.work_directory)
            raise
        if output.is_owner():
            paths.remove_tree(output.work_directory)


def _list_local_results(directory: Path, is_zarr_group: bool = False) -> list[str]:
    names = []
    for entry in sorted(directory.iterdir()) if directory.is_dir() else ():
        if entry.name == WORK_DIRECTORY_NAME:
            continue
        if entry.is_dir() and not (entry.is_symlink() or is_zarr_group):
            members = _list_local_results(entry, entry.suffix == ".zarr")
            names += [f"{entry.name}/{member}" for member in members] or [entry.name]
        elif not entry.name.startswith(IGNORED_FILES):
            names.append(entry.name)
    return names
