import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from omitype.numeric.neighbors import find_nearest_neighbors


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_search_matches_a_stable_sort_with_ties(seed, k):
    points = np.random.default_rng(seed).integers(3, size=(30, 3)).astype(np.float32)
    squared_distances = ((points[:, None] - points) ** 2).sum(axis=2)
    indices, distances = find_nearest_neighbors(points, points, k)
    np.testing.assert_array_equal(indices, squared_distances.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(squared_distances, axis=1)[:, :k])


@given(st.integers(0, 10_000), st.integers(100, 700), st.integers(1, 4))
def test_grouped_search_matches_a_stable_sort(seed, n_points, k):
    points = np.random.default_rng(seed).integers(12, size=(n_points, 3)).astype(np.float32)
    expected = ((points[-20:, None] - points) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(find_nearest_neighbors(points[-20:], points, k)[0], expected)
