import resource

import pytest
from hypothesis import given
from hypothesis import strategies as st

from omitype.exceptions import InputError, MemoryLimitError
from omitype.runtime import memory_budget
from omitype.runtime.memory_budget import MB

read_system_limit = memory_budget._get_system_memory_limit.__wrapped__


@pytest.mark.parametrize("size", ["", "much", "2", "-1GB", "1e999GB"])
def test_an_invalid_size_names_its_parameter(size):
    with pytest.raises(InputError) as error:
        memory_budget.parse_memory_size(size)
    assert error.value.parameter == "memory"


@given(st.integers(100 * MB, 10**12))
def test_the_advised_amount_is_accepted(byte_count):
    with memory_budget.limit_memory("400MB"), pytest.raises(MemoryLimitError) as error:
        memory_budget.require_memory(byte_count, "A job")
    with memory_budget.limit_memory(str(error.value).split('"')[1]):
        memory_budget.require_memory(byte_count, "A job")


@pytest.mark.parametrize("core_count", [1, 2, 16, 64])
def test_all_cores_get_large_blocks_unless_the_budget_forbids_it(core_count, monkeypatch):
    monkeypatch.setattr(memory_budget, "CPU_COUNT", core_count)
    monkeypatch.setattr(memory_budget, "_get_system_memory_limit", lambda: core_count * 2_000 * MB)
    assert memory_budget.get_thread_count() == memory_budget.get_thread_count(24 * MB) == core_count
    assert memory_budget.get_block_bytes() >= 12 * MB
    with memory_budget.limit_memory("600MB"):
        task_bytes = memory_budget.COPIES_PER_TASK * memory_budget.get_block_bytes()
        assert memory_budget.BASELINE_BYTES + memory_budget.get_thread_count() * task_bytes < 600 * MB


@pytest.mark.parametrize(
    "variables", [{"SLURM_MEM_PER_NODE": "600"}, {"SLURM_MEM_PER_CPU": "200", "SLURM_CPUS_ON_NODE": "3"}]
)
def test_the_limit_of_a_slurm_job(variables, monkeypatch):
    monkeypatch.setattr(memory_budget.os, "environ", variables)
    assert read_system_limit() == 600 * 2**20


def test_the_resident_set_limit(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (500 * MB, resource.RLIM_INFINITY))
    assert read_system_limit() == 500 * MB


@pytest.mark.parametrize(
    ("membership", "limit_path"),
    [("0::/slurm/job/step", "slurm/job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_the_limit_of_a_parent_cgroup(membership, limit_path, tmp_path):
    for name, text in {"proc/self/cgroup": membership, f"sys/fs/cgroup/{limit_path}": "123"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert list(memory_budget._iter_cgroup_memory_limits(tmp_path)) == [123]
