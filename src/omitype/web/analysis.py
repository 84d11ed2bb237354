"""One cohort's files, jobs and results. They live on the server, so a page can be reloaded or closed."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from omitype.exceptions import InputError
from omitype.options import Option, get_options
from omitype.pipeline import PredictOptions, inspection, write_example
from omitype.web import jobs
from omitype.web.file_set import FileSet, InputFile
from omitype.web.input_store import InputStore
from omitype.web.job_spec import SIDE_ROLES, JobSpec
from omitype.web.result_store import ResultStore, get_timestamp
from omitype.web.task_queue import Task, TaskQueue
from omitype.web.worker import TaskError
from omitype.web.workspace import SavedResult, Workspace

NEW_SAMPLE_COMMANDS = ("predict", "validate")
# New samples are assumed to be exported like the model's cohort.
INHERITED_PARAMETERS = ("decimal", "tcga_samples")


@dataclass(frozen=True, eq=False)
class Job:
    spec: JobSpec
    task: Task
    file_set_state: dict[str, Any] | None = None  # at its start


class Analysis:
    def __init__(self, analysis_id: str, workspace: Workspace, queue: TaskQueue) -> None:
        self.id, self.queue = analysis_id, queue
        self.directory = workspace.analyses_directory / analysis_id
        self.inputs = InputStore(self.directory, workspace, queue, self._handle_change)
        self.cohort, self.new_samples = self.inputs.file_sets.values()
        self.results = ResultStore(self.directory / "results", workspace)
        fitted_results = (result for result in self.results.list_newest_first() if result.spec.command != "predict")
        self.selected_result = next(fitted_results, None)
        self.job: Job | None = None  # the last one that the user started
        self.prediction: Job | None = None
        self.check: Job | None = None
        self.description: dict[str, Any] | None = None  # from the last check, until the next one has finished
        self.new_result_id = ""  # of the last job or import that finished; the page then shows it
        self.has_example = self.is_deleted = False
        self._created = get_timestamp()
        self._omic_fingerprints: set[str] = set()

    @property
    def is_empty(self) -> bool:
        return not (self.results or self.cohort.files or self.inputs.keeps_uploads)

    @property
    def modified(self) -> str:
        return max((result.created for result in self.results.values()), default=self._created)

    @property
    def is_running(self) -> bool:
        return self.job is not None and self.job.task.is_active

    @property
    def can_run(self) -> bool:
        return self.cohort.is_ready and not self.is_running and not (self.check and self.check.task.error)

    @property
    def can_rerun(self) -> bool:
        """Whether the files of the selected run are loaded."""
        if self.selected_result is None or self.selected_result.spec.command != "run" or self.is_running:
            return False
        return {*self.selected_result.spec.fingerprints.values()} <= self.cohort.get_fingerprints()

    @property
    def is_result_outdated(self) -> bool:
        """Whether the selected run has other files or settings than those that are loaded."""
        with suppress(InputError):
            if (result := self.selected_result) and result.spec.command == "run" and self.cohort.is_ready:
                return replace(result.spec, overrides={}) != self.build_spec("run")
        return False

    @property
    def model_result(self) -> SavedResult | None:
        """The result whose model labels new samples: the selected one, or its source."""
        if (result := self.selected_result) and not result.overview.has_model:
            result = self.results.find_source(result.spec)
        return result if result and result.overview.has_model else None

    @property
    def labels_result(self) -> SavedResult | None:
        """The result whose labels are trained on or assessed: the selected one, or the one that it derives from."""
        result = self.selected_result and (self.results.find_source(self.selected_result.spec) or self.selected_result)
        return result if result and "labels.csv" in result.overview.files else None

    @property
    def prediction_result(self) -> SavedResult | None:
        return self.results.find_result(self._build_prediction_spec())

    def get_file_set(self, command: str) -> FileSet:
        return self.new_samples if command in NEW_SAMPLE_COMMANDS else self.cohort

    def is_locked(self, file_set: FileSet) -> bool:
        """Whether the files are in use, and must not change."""
        is_read = self.job is not None and self.is_running and self.get_file_set(self.job.spec.command) is file_set
        return is_read or self.inputs.is_moving

    def get_options(self, command: str) -> dict[str, Option]:
        method = next(iter(self.cohort.settings.get_texts("method")), None)
        return inspection.get_command_options(command, method)

    def get_error(self, file_set: FileSet) -> TaskError | None:
        """Return the error that applies to the present files and settings. Those of earlier ones are not shown."""
        try:
            for command in SIDE_ROLES:
                if self.get_file_set(command) is file_set:
                    self.build_spec(command)
        except InputError as error:
            return TaskError(str(error), parameter=error.parameter)
        if (job := self.check if file_set is self.cohort else self.prediction) and job.task.error:
            return job.task.error
        if self.job and self.get_file_set(self.job.spec.command) is file_set:
            return self.job.task.error if self.job.file_set_state == file_set.serialize_state() else None
        return None

    def build_spec(self, command: str, source: SavedResult | None = None) -> JobSpec:
        """Return the job for the present files and settings. Raise `InputError` if a setting is invalid."""
        file_set = self.get_file_set(command)
        roles = ("omic", *SIDE_ROLES[command])
        parameters = file_set.settings.parse_parameters(self.get_options(command), file_set.omics)
        if source and command in NEW_SAMPLE_COMMANDS:
            inherited = {name: value for name, value in source.spec.parameters.items() if name in INHERITED_PARAMETERS}
            parameters = inherited | parameters
        return JobSpec(
            command,
            {role: paths for role, paths in file_set.get_paths_by_role().items() if role in roles},
            {file.name: file.fingerprint for file in file_set.used_files if file.role in roles},
            parameters,
            source.id if source else None,
        )

    def load_example(self) -> None:
        if self.cohort.is_inspected and not self.cohort.files:
            self.has_example = True
            for path in write_example(self.cohort.directory):
                self.cohort.add_local_file(path.name)

    def start_job(self, command: str, source: SavedResult | None = None) -> None:
        is_ready = self.new_samples.is_ready if command in NEW_SAMPLE_COMMANDS else self.can_run
        if is_ready and not self.is_running:
            self.job = self._submit_job(self.build_spec(command, source), self._show_new_result)

    def rerun_selected(self, overrides: dict[str, Any]) -> None:
        """Repeat the selected run with its own files and settings. `overrides` apply to that job alone."""
        if (result := self.selected_result) and self.can_rerun:
            spec = replace(result.spec, overrides=result.spec.overrides | overrides)
            expected_sizes = result.overview.alternative_sizes.get(str(overrides.get("n_clusters")))
            self.job = self._submit_job(spec, self._show_new_result, expected_sizes)

    def cancel_job(self) -> None:
        if self.job:
            self.job.task.cancel()

    def restart_prediction(self) -> None:
        self._update_prediction(None)
        self._handle_change()

    def select_result(self, result: SavedResult) -> None:
        self.selected_result = result
        self._handle_change()

    def delete_result(self, result: SavedResult) -> None:
        if any(job and job.task.is_active and job.spec.source_id == result.id for job in (self.job, self.prediction)):
            raise InputError("A job is reading this result. Wait for it, or cancel it.")
        self.results.delete_result(result)
        self._delete_unused_state()
        if result is self.selected_result:
            self.selected_result = None

    def delete(self) -> None:
        self.is_deleted = True
        self.inputs.delete_uploads()
        shutil.rmtree(self.directory, ignore_errors=True)

    async def set_keeps_uploads(self, keeps_uploads: bool) -> None:
        """Move the uploads into the workspace, or back to the temporary directory."""
        if keeps_uploads == self.inputs.keeps_uploads:
            return
        if any(
            self.is_locked(file_set) or file_set.pending_upload_count for file_set in self.inputs.file_sets.values()
        ):
            raise InputError("The uploads are in use. Wait for the job or the upload to finish.")
        previous_directory = await self.inputs.move_uploads(keeps_uploads)
        self._handle_change()
        shutil.rmtree(previous_directory, ignore_errors=True)
        self._delete_unused_state()

    def _delete_unused_state(self) -> None:
        if not (self.results or self.inputs.keeps_uploads):
            self.inputs.delete_state()

    def _show_new_result(self, result: SavedResult) -> None:
        self.new_result_id = result.id
        self.select_result(result)

    def _handle_change(self) -> None:
        if self.is_deleted:
            return
        self.queue.notify_pages()
        for file_set in self.inputs.file_sets.values():
            for file in file_set.used_files:
                if file.role == "result" and file.import_task is None:
                    self._import_result(file_set, file)
        self._deselect_orphaned_result()
        # New samples are labelled on arrival, so a statement about the scale of some files must not reach others.
        omic_fingerprints, names = self.new_samples.get_fingerprints("omic"), get_options(PredictOptions)
        if self.new_samples.is_inspected:
            self.new_samples.reset_settings(
                lambda setting: setting.parameter in names and not omic_fingerprints <= {*setting.fingerprints}
            )
        self._update_check()
        self._update_prediction(self._build_prediction_spec())
        if self.results or self.inputs.keeps_uploads:
            self.inputs.save_state()

    def _deselect_orphaned_result(self) -> None:
        """Stop offering a result when the last of its omic files is removed. It stays among the saved results."""
        previous_fingerprints, self._omic_fingerprints = self._omic_fingerprints, self.cohort.get_fingerprints("omic")
        if result := self.model_result or self.selected_result:
            fingerprints = set(result.spec.fingerprints.values())
            if fingerprints & previous_fingerprints and not fingerprints & self._omic_fingerprints:
                self.selected_result = None

    def _update_check(self) -> None:
        spec = None
        if self.cohort.is_ready:
            try:
                run_spec = self.build_spec("run")
            except InputError:
                return
            names = self.get_options("info")
            spec = replace(
                run_spec, parameters={name: run_spec.parameters[name] for name in names.keys() & run_spec.parameters}
            )
        if self.check and self.check.spec == spec:
            return
        if self.check:
            self.check.task.cancel()
        if spec is None:
            self.check = self.description = None
        else:
            task = Task(partial(jobs.check_inputs, spec), self.cohort.directory, self._store_description)
            self.check = Job(spec, self.queue.submit(task))

    def _store_description(self, task: Task) -> None:
        if self.check and task is self.check.task:
            self.description = task.return_value

    def _build_prediction_spec(self) -> JobSpec | None:
        with suppress(InputError):
            if self.model_result and self.new_samples.is_ready:
                return self.build_spec("predict", self.model_result)
        return None

    def _update_prediction(self, spec: JobSpec | None) -> None:
        if self.prediction and self.prediction.spec == spec:
            return
        if self.prediction:
            self.prediction.task.cancel()
        is_needed = spec is not None and self.results.find_result(spec) is None
        self.prediction = self._submit_job(spec, lambda result: None) if spec and is_needed else None

    def _import_result(self, file_set: FileSet, file: InputFile) -> None:
        def finish_import(result: SavedResult) -> None:
            file_set.remove_file(file.name)
            if file_set is self.cohort:
                self._show_new_result(result)
            else:
                self.select_result(result)

        spec = JobSpec("import", fingerprints={file.name: file.fingerprint})
        function = partial(jobs.import_result, file.path)
        file.import_task = self.queue.submit(
            self.results.create_task(function, spec, file_set.directory, finish_import)
        )

    def _submit_job(
        self, spec: JobSpec, on_success: Callable[[SavedResult], None], expected_sizes: list[int] | None = None
    ) -> Job:
        file_set = self.get_file_set(spec.command)
        function = partial(jobs.run_job, spec, self.results.find_source(spec), expected_sizes)
        task = self.results.create_task(function, spec, file_set.directory, on_success)
        return Job(spec, self.queue.submit(task), file_set.serialize_state())
