"""The app's logic, without a browser."""

import asyncio
import json
import re
import shlex
from functools import partial

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shared_data import get_shared_path

from omitype.cli.options import get_parameters
from omitype.cli.parser import parse_arguments
from omitype.methods import METHODS, get_method
from omitype.options import get_flag
from omitype.pipeline import inspection
from omitype.runtime import memory_budget
from omitype.web import jobs, samples
from omitype.web.job_spec import SIDE_ROLES, JobSpec
from omitype.web.settings import ALL_OMICS, Settings
from omitype.web.task_queue import Task, TaskQueue
from omitype.web.workspace import open_session_directory

NON_PAGE_FLAGS = {"--help", "--out", "--labels", "--quiet", "--no-report", "--memory", "--workers", "--scheduler"}
SHELL_TEXT = st.text("ab -='\"$;\\é", min_size=1).filter(lambda text: text == text.strip() and text != "--")


@given(omic=SHELL_TEXT, column=SHELL_TEXT, name=SHELL_TEXT, method=st.sampled_from(list(METHODS)))
def test_command_parses_to_the_same_job(omic, column, name, method):
    settings = Settings()
    settings.set_text("samples_in", omic, 0, "rows", [])
    for parameter, text in {"time_column": column, "n_clusters": "3", "years": "2, 4", "method": method}.items():
        settings.set_text(parameter, ALL_OMICS, 0, text, [])
    parameters = settings.parse_parameters(inspection.get_command_options("run", method), [omic])
    spec = JobSpec("run", {"omic": [f"./{name}"], "clinical": [f"/{name}", "b"]}, parameters=parameters)
    arguments = parse_arguments(shlex.split(spec.format_command())[1:])
    assert (arguments.inputs, arguments.clinical, arguments.years) == ([f"./{name}"], [f"/{name}", "b"], (2, 4))
    assert (
        inspection.ReadOptions(**get_parameters(arguments, inspection.ReadOptions)) == jobs.build_inputs(spec).options
    )
    estimator_type = get_method(arguments.method)
    expected_parameters = estimator_type(**get_parameters(arguments, estimator_type)).get_params()
    assert jobs.build_estimator(spec).get_params() == expected_parameters


@pytest.mark.parametrize("command", SIDE_ROLES)
def test_page_has_the_options_of_the_command(command, capsys):
    with pytest.raises(SystemExit):
        parse_arguments([command, "--help"])
    command_flags = set(re.findall(r"^  (?:-h, )?(--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    parameters = [name for method in METHODS for name in inspection.get_command_options(command, method)]
    assert set(map(get_flag, [*parameters, *SIDE_ROLES[command]])) - {"--labels"} == command_flags - NON_PAGE_FLAGS


@pytest.mark.parametrize(
    ("source_name", "upload_name", "expected_role"),
    [
        ("cbioportal_data_clinical_patients.txt", "a.txt", "clinical"),
        ("cbioportal_data_expression_median.txt", "a.txt", "omic"),
        ("xena_laml_clinicalMatrix.tsv", "a.tsv", "clinical"),
        ("r_write_table_aml_survival", "a", "clinical"),
        ("r_write_table_aml_mirna", "a", "omic"),
        ("tcga_laml_annot.tsv", "a.tsv", "clinical"),
        ("tcga_laml.maf.gz", "a.txt.gz", "mutations"),
        ("h.all.v7.0.symbols.gmt", "a.txt", "gene_sets"),
        ("ReactomePathways.gmt", "a.gmt", "gene_sets"),
        ("GSE51280_series_matrix.txt.gz", "a.txt.gz", "omic"),
    ],
)
def test_role_is_detected_from_content(source_name, upload_name, expected_role, tmp_path):
    (tmp_path / upload_name).write_bytes(get_shared_path(f"data/formats/{source_name}").read_bytes())
    result = inspection.inspect_file(str(tmp_path / upload_name))
    assert (result.role, len(result.preview)) == (expected_role, 6)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_binary_clinical_table_is_inspected(suffix, data_directory, tmp_path):
    table, path = pd.read_csv(data_directory / "clinical.csv"), tmp_path / f"patients.{suffix}"
    (table.to_excel if suffix == "xlsx" else table.to_parquet)(path, index=False)
    result = inspection.inspect_file(str(path))
    assert (result.role, result.columns, result.preview[1][0]) == ("clinical", list(table)[1:], "P001")


def test_columns_are_encoded_as_values_or_levels(tmp_path):
    columns = {
        "subtype": ["Luminal", "Basal"] * 5,
        "confidence": "1",
        "age": [None, *"012345678"],
        "site": ["007", "NA"] * 5,
        "blank": None,
    }
    table, path = pd.DataFrame(columns, list("abcdefghij")), tmp_path / samples.FILE_NAME
    samples.write_samples(path, table, pd.DataFrame(), ["Luminal", "Her2", "Basal"])
    subtype, confidence, age, site, blank = json.loads(path.read_text())["columns"]
    assert (subtype["levels"], subtype["codes"][:2]) == (["Luminal", "Her2", "Basal"], [0, 2])
    assert (confidence["values"][0], age["values"][:3]) == (1, [None, 0, 1])
    assert site["levels"] == ["007", "NA"]
    assert blank["codes"] == [-1] * 10


def test_task_that_exceeds_its_slot_is_retried_with_the_whole_budget(tmp_path):
    async def run_tasks(*functions):
        queue = TaskQueue(8_000_000_000, tmp_path)
        tasks = [queue.submit(Task(function, tmp_path)) for function in functions]
        await asyncio.gather(*queue.tasks.values())
        return tasks

    requests = [partial(memory_budget.require_memory, n_bytes, "This") for n_bytes in (5e9, 9e9)]
    small_task, large_task, oversized_task = asyncio.run(run_tasks(memory_budget.get_memory_limit, *requests))
    assert (small_task.return_value, large_task.state) == (2_000_000_000, "done")
    assert oversized_task.error.exceeds_memory_limit


def test_session_directory_of_a_running_server_is_not_deleted(tmp_path):
    with open_session_directory(tmp_path) as first_directory, open_session_directory(tmp_path) as second_directory:
        assert set(tmp_path.iterdir()) == {first_directory, second_directory}
    assert not list(tmp_path.iterdir())
