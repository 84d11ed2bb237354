import numpy as np
import pytest

from omitype.numeric.separation import compute_ashman_d, compute_pairwise_separations


@pytest.mark.parametrize(("distribution", "expected"), [("standard_normal", 2.65), ("random", 3.46)])
def test_halves_of_a_distribution_have_the_theoretical_separation(distribution, expected):
    points = getattr(np.random.default_rng(0), distribution)((20_000, 3))
    assert compute_ashman_d(points, points[:, 0] > np.median(points[:, 0])) == pytest.approx(expected, rel=0.02)


def test_min_deviation_bounds_the_separation_of_each_dataset():
    datasets = np.array([[[0.0], [0], [6], [6]], [[0], [0], [10], [10]]])
    np.testing.assert_allclose(compute_ashman_d(datasets, np.array([[0, 0, 1, 1]] * 2), min_deviation=2), [3, 5])


def test_pairwise_separations_match_those_of_each_pair():
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    points = rng.normal(size=(3, 4))[labels] * 3 + rng.normal(size=(90, 4)) * (1 + labels[:, None])
    separations = compute_pairwise_separations(points, labels)
    for first, second in [(0, 1), (0, 2), (2, 1)]:
        mask = np.isin(labels, [first, second])
        assert separations[first, second] == pytest.approx(compute_ashman_d(points[mask], labels[mask] == first))
