import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from omitype.numeric.sampling import sample_stratified


@given(st.lists(st.integers(0, 300), min_size=2, max_size=6), st.integers(1, 200), st.integers(0, 20))
def test_each_label_gets_its_proportion_or_the_minimum(label_counts, size, min_per_label):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(label_counts)) - 1, label_counts))
    indices = sample_stratified(labels, size, min_per_label, rng)
    available = np.array(label_counts[1:])
    expected = np.minimum(available, np.maximum(available * size / max(available.sum(), 1), min_per_label))
    assert (np.diff(indices) > 0).all()
    np.testing.assert_array_equal(np.bincount(labels[indices], minlength=len(available)), expected.astype(int))
