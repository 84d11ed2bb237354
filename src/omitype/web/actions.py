"""Apply the actions that a page sends. An action is the `data-*` attributes of a control, and its value."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from omitype.exceptions import InputError
from omitype.web import controls, messages
from omitype.web.analysis import NEW_SAMPLE_COMMANDS, Analysis
from omitype.web.file_set import FileSet
from omitype.web.job_spec import SIDE_ROLES
from omitype.web.state import ServerState
from omitype.web.workspace import SavedResult


async def apply_action(
    state: ServerState, analysis: Analysis, data_entries: Mapping[str, Path], action: dict[str, Any]
) -> None:
    """Apply `action` to the page's analysis. Raise `InputError` with a message for the page if it is refused."""
    if analysis.is_deleted:
        raise InputError(messages.ANALYSIS_DELETED)
    match action:
        case {"fileSet": name}:
            if analysis.is_locked(file_set := analysis.inputs.file_sets[name]):
                raise InputError(messages.FILES_LOCKED)
            _change_file_set(file_set, data_entries, action)
        case {"action": "load-example"}:
            analysis.load_example()
        case {"action": "keep-uploads", "value": value}:
            await analysis.set_keeps_uploads(bool(value))
        case {"action": "start", "command": "predict"}:
            analysis.restart_prediction()
        case {"action": "start", "command": command} if command in SIDE_ROLES:
            source = _get_source(analysis, command)
            with suppress(InputError):  # The page shows an invalid setting beside its control.
                analysis.start_job(command, source)
        case {"action": "cancel"}:
            analysis.cancel_job()
        case {"action": "set-cut", "count": count}:
            analysis.rerun_selected({"n_clusters": int(count), "subtype_names": None})
        case {"action": "name-subtypes", "value": names}:
            if any("," in name for name in names.values()):
                raise InputError("A subtype's name must not contain a comma, which separates the names in the command.")
            assignments = [f"{number}={name.strip()}" for number, name in names.items() if name.strip()]
            analysis.rerun_selected({"subtype_names": assignments or None})
        case {"action": "select-result", "value": result_id}:
            analysis.select_result(_get_result(analysis, result_id))
        case {"action": "delete-result", "analysis": analysis_id, "result": result_id} if analysis_id in state.analyses:
            owner = state.analyses[analysis_id]
            owner.delete_result(_get_result(owner, result_id))
        case {"action": "delete-analysis", "analysis": analysis_id} if analysis_id in state.analyses:
            state.analyses.pop(analysis_id).delete()


def _change_file_set(file_set: FileSet, data_entries: Mapping[str, Path], action: dict[str, Any]) -> None:
    match action:
        case {"action": "open-path", "value": {"path": name}} if name in data_entries:
            file_set.open_path(name, data_entries[name])
        case {"action": "remove-file", "name": name}:
            file_set.remove_file(name)
        case {"action": "set-role", "name": name, "value": role} if role in messages.ROLE_TITLES:
            file_set.set_role(name, role)
        case {"action": "set-omic-name", "name": name, "value": omic_name}:
            file_set.set_omic_name(name, omic_name)
        case {"action": "set-option", "parameter": parameter, "omic": omic, "index": index, "value": text}:
            file_set.set_setting(parameter, omic, int(index), text, controls.get_owner_role(parameter))


def _get_source(analysis: Analysis, command: str) -> SavedResult | None:
    """Return the saved result that supplies the command's model or labels, if it takes them from one."""
    if command in NEW_SAMPLE_COMMANDS:
        source = analysis.model_result
    elif command in ("train", "evaluate") and "labels" not in analysis.cohort.get_paths_by_role():
        source = analysis.labels_result
    else:
        return None
    if source is None:
        raise InputError(messages.RESULT_DELETED)
    return source


def _get_result(analysis: Analysis, result_id: str) -> SavedResult:
    if result_id not in analysis.results:
        raise InputError(messages.RESULT_DELETED)
    return analysis.results[result_id]
