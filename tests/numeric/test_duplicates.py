import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from omitype.numeric.duplicates import find_duplicate_samples


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_each_sample_maps_to_its_first_duplicate(profile_indices):
    scores = np.random.default_rng(0).standard_normal((6, 10), np.float32)[profile_indices]
    representatives = find_duplicate_samples([(np.arange(len(scores)), scores)], len(scores))
    assert representatives.tolist() == [profile_indices.index(index) for index in profile_indices]


def test_duplicates_have_the_same_omics_and_are_equal_in_each():
    omics = [(np.arange(5), np.ones((5, 2))), (np.arange(1, 5), np.array([[0.0], [1], [0], [1]]))]
    assert find_duplicate_samples(omics, 5).tolist() == [0, 1, 2, 1, 2]
