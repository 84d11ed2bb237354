"""Arrays that omitype reads and writes without the zarr library agree with that library."""

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from omitype.storage.sources import DamagedDataError
from omitype.storage.zarr_array import open_matrix
from omitype.storage.zarr_group import read_array, write_array


@given(
    arrays.arrays(st.sampled_from(["?", "i2", ">i4", "u1", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0))
)
def test_small_arrays_are_valid_zarr(tmp_path_factory, values):
    group = zarr.create_group(tmp_path_factory.mktemp("group"))
    write_array(group, "values", values.T)
    np.testing.assert_array_equal(group["values"][...], values.T)
    np.testing.assert_array_equal(read_array(group, "values"), values.T)


def test_narrow_slices_of_wide_chunks_are_read_and_checked(tmp_path):
    values = np.random.default_rng(0).random((7, 70_000), np.float32)
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=(3, 40_000), compressors=None)
    matrix = open_matrix(tmp_path / "a.zarr")
    np.testing.assert_array_equal(matrix[1:7, 39_000:41_000], values[1:7, 39_000:41_000])
    (tmp_path / "a.zarr/c/0/0").write_bytes(bytes(8))
    (tmp_path / "a.zarr/c/1/0").unlink()
    for rows, cause in ((slice(0, 3), "has 8 bytes"), (slice(3, 6), "is missing")):
        with pytest.raises(DamagedDataError, match=cause):
            matrix[rows, :100]
