"""Third-party data, which lives beside the repository and not in it."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("OMITYPE_SHARED", Path(__file__).resolve().parents[2] / "shared"))


def get_shared_path(relative_path):
    """Return the path of a third-party file. The test skips only if the whole directory is absent."""
    if not SHARED.is_dir():
        pytest.skip(f"third-party data {relative_path} is absent; set OMITYPE_SHARED to the directory that holds it")
    path = SHARED / relative_path
    assert path.exists(), f"{SHARED} lacks {relative_path}"
    return path
