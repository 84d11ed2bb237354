import ast
import re

import numpy as np
import pandas as pd
import pytest

from omitype import io


@pytest.fixture
def frame():
    """Twelve samples by five features, with one missing value and no id that reveals the orientation."""
    values = np.random.default_rng(0).normal(0, 900, (12, 5)).round(2)
    values[2, 3] = np.nan
    samples = pd.Index([f"a-{number}" for number in range(12)], name="sample")
    return pd.DataFrame(values, samples, [f"b{number}" for number in range(5)])


@pytest.fixture
def write_file(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read_omic():
    def read_omic(path, **options):
        (omic,) = io.read(path, **options).values()
        return omic

    return read_omic


@pytest.fixture
def assert_omic_equal():
    def assert_omic_equal(omic, expected):
        assert list(omic.samples) == list(expected.index)
        assert list(omic.features) == list(expected.columns)
        np.testing.assert_allclose(omic.to_frame(), expected.to_numpy(float), rtol=2e-7)

    return assert_omic_equal


@pytest.fixture
def expression():
    """Log expression of 30 samples in two clusters by 60 genes, each with its own mean."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 60)) + rng.normal(8, 2, 60) + np.outer(np.arange(30) % 2, rng.normal(0, 2, 60))
    samples = pd.Index([f"P{number:03}" for number in range(30)], name="sample")
    return pd.DataFrame(values.round(3), samples, [f"ZNF{number}" for number in range(60)])


@pytest.fixture
def get_advice():
    """Return the keyword arguments that an error message recommends first."""

    def get_advice(message):
        parameter, literal = re.search(r"`(\w+)=([^`]+)`", str(message)).groups()
        return {parameter: ast.literal_eval(literal)}

    return get_advice
