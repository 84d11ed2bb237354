import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def disable_figure_process():
    """The test processes occupy all cores already. tests/report/test_rendering.py covers the second process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("omitype.pipeline.publishing.FIGURE_PROCESS_MAX_SAMPLES", 0)
        yield
