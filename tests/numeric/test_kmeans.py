import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from omitype.numeric.kmeans import run_kmeans
from omitype.numeric.metrics import compute_adjusted_rand_index


def compute_inertia(points, labels):
    return sum(
        ((points[labels == label] - points[labels == label].mean(axis=0)) ** 2).sum() for label in np.unique(labels)
    )


@pytest.mark.parametrize(("n_points", "n_dimensions", "k"), [(40, 40, 4), (500, 2, 7), (2_000, 20, 5), (30_000, 3, 4)])
def test_inertia_matches_scikit_learn(n_points, n_dimensions, k):
    points = np.random.default_rng(n_points).standard_normal((n_points, n_dimensions)) * np.linspace(2, 1, n_dimensions)
    reference_inertia = KMeans(k, n_init=10, random_state=0).fit(points).inertia_
    assert compute_inertia(points, run_kmeans(points, k, np.random.default_rng(0))) <= 1.01 * reference_inertia


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e-25), (0, 1e25)])
def test_unbalanced_clusters_are_recovered_at_any_offset_and_scale(offset, scale):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(20), np.arange(5, 105, 5))
    points = np.eye(20)[truth] + 0.03 * rng.standard_normal((len(truth), 20))
    assert compute_adjusted_rand_index(truth, run_kmeans(points * scale + offset, 20, rng)) == 1


def test_each_dataset_of_a_batch_is_clustered_separately():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=(50, 400))
    points = 10 * np.eye(3)[truth] + rng.standard_normal((50, 400, 3))
    assert (compute_adjusted_rand_index(truth, run_kmeans(points, 3, rng)) == 1).all()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=25), st.integers(1, 8))
def test_clusters_are_empty_only_with_too_few_distinct_points(points, k):
    labels = run_kmeans(np.array(points, float), k, np.random.default_rng(0))
    assert len(set(labels)) == min(k, len(set(points)))
