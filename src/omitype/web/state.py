"""The state of one server: its analyses, and the files that it may open."""

import secrets
from contextlib import suppress
from itertools import islice
from pathlib import Path

from omitype.web.analysis import Analysis
from omitype.web.task_queue import TaskQueue
from omitype.web.workspace import Workspace

MAX_DATA_ENTRIES = 1_000


class ServerState:
    def __init__(
        self, workspace: Workspace, queue: TaskQueue, data_directory: Path | None, max_upload_bytes: int
    ) -> None:
        self.workspace, self.queue = workspace, queue
        self.data_directory, self.max_upload_bytes = data_directory, max_upload_bytes
        analysis_ids = [path.name for path in workspace.analyses_directory.glob("*/")]
        self.analyses = {analysis_id: Analysis(analysis_id, workspace, queue) for analysis_id in analysis_ids}

    def find_analysis(self, analysis_id: str) -> Analysis | None:
        """Return the analysis with this id. Its files are restored on first use, since each costs a task."""
        if analysis := self.analyses.get(analysis_id):
            analysis.inputs.restore_state(self.data_directory)
        return analysis

    def create_analysis(self) -> Analysis:
        analysis = Analysis(secrets.token_hex(8), self.workspace, self.queue)
        self.analyses[analysis.id] = analysis
        return analysis

    def list_analyses(self) -> list[Analysis]:
        """Return the analyses that have files or results, newest first."""
        analyses = [analysis for analysis in self.analyses.values() if not analysis.is_empty]
        return sorted(analyses, key=lambda analysis: analysis.modified, reverse=True)

    def list_data_entries(self) -> dict[str, Path]:
        """Return the data directory and two levels of its entries, by display name."""
        if (root := self.data_directory) is None:
            return {}
        entries = _list_directory(root)
        nested_entries = (nested for entry in list(entries) for nested in _list_directory(entry))
        entries += islice(nested_entries, MAX_DATA_ENTRIES - len(entries))
        return {path.relative_to(root.parent).as_posix(): path for path in sorted([root, *entries])}


def _list_directory(directory: Path) -> list[Path]:
    """Return the visible entries of a directory, and none for a file or a Zarr store."""
    with suppress(OSError):
        if directory.suffix != ".zarr" and not (directory / "zarr.json").exists():
            return sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))[:MAX_DATA_ENTRIES]
    return []
