"""The fork server imports this module, so that no task spends time on imports."""

from omitype.pipeline.inspection import preload_dependencies
from omitype.web import jobs, worker  # noqa: F401

preload_dependencies()
