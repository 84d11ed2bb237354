"""Blockwise maps and reductions on local threads."""

import dask.array as da
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from omitype.runtime import blockwise

VALUES = np.arange(60.0).reshape(12, 5)


@given(block_length=st.integers(1, 12), axis=st.integers(0, 1))
def test_results_are_independent_of_the_chunks(block_length, axis):
    array = da.from_array(VALUES, {axis: block_length, 1 - axis: -1})
    length = VALUES.shape[axis]
    weights = np.linspace(1, 2, length)

    def sum_weighted(block, block_weights, indices, absent):
        assert absent is None
        return block.sum(axis=1 - axis) * block_weights, np.asarray(indices)

    aligned = [weights, range(length), None]
    sums, indices = blockwise.map_and_concatenate(sum_weighted, array, "Summing", axis=axis, aligned=aligned)
    np.testing.assert_allclose(sums, VALUES.sum(axis=1 - axis) * weights)
    assert indices.tolist() == list(range(length))
    assert blockwise.map_and_reduce(np.sum, np.add, array, "Summing", axis=axis) == VALUES.sum()
