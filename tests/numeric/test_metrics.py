import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, rand_score

from omitype.numeric.metrics import compute_adjusted_rand_index, compute_contingency_table, compute_rand_index


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=40))
def test_indices_match_scikit_learn(pairs):
    first, second = np.array(pairs).T
    assert compute_rand_index(first, second) == pytest.approx(rand_score(first, second))
    assert compute_adjusted_rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_table_counts_each_pair_of_labels():
    assert compute_contingency_table(np.array([0, 0, 1, 1]), np.array([2, 2, 0, 2])).tolist() == [[0, 0, 2], [1, 0, 1]]


def test_batches_are_compared_elementwise():
    batch = np.random.default_rng(0).integers(20, size=(5, 300)).astype(np.uint8)
    expected = [[adjusted_rand_score(first, second) for second in batch] for first in batch]
    np.testing.assert_allclose(compute_adjusted_rand_index(batch[:, None], batch), expected, atol=1e-12)
