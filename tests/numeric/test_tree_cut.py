import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import cdist
from shared_data import get_shared_path

from omitype.numeric.metrics import compute_adjusted_rand_index
from omitype.numeric.tree_cut import compute_linkage, cut_tree, cut_tree_dynamically


def test_dynamic_cut_agrees_with_r():
    settings = {f"min{size}_deep{depth}": (size, depth) for size in (5, 10) for depth in range(5)} | {"default": ()}
    reference = pd.read_csv(get_shared_path("reference/treecut/labels.csv.gz")).query("matrix != 'kirc_consensus'")
    scores = []
    for (matrix, linkage), expected in reference.groupby(["matrix", "linkage"]):
        distances = pd.read_csv(get_shared_path(f"reference/distances/{matrix}.csv.gz"), index_col=0).to_numpy()
        tree = compute_linkage(distances, linkage)
        for column, arguments in settings.items():
            scores.append(
                compute_adjusted_rand_index(
                    expected[column].to_numpy(), 1 + cut_tree_dynamically(tree, distances, *arguments)
                )
            )
    print(f"Mean ARI with R over {len(scores)} cuts: {np.mean(scores):.3f}")
    assert np.mean(scores) >= 0.98


def test_dynamic_cut_recovers_clusters_that_no_constant_height_separates():
    truth = np.repeat([0, 1, 2], 40)
    points = np.random.default_rng(0).uniform(size=(120, 1)) * np.array([0.1, 0.1, 12])[truth, None]
    points += np.array([0, 5, 22])[truth, None]
    distances = cdist(points, points)
    tree = compute_linkage(distances, "complete")
    assert (
        compute_adjusted_rand_index(truth, 1 + cut_tree_dynamically(tree, distances, min_cluster_size=30, deep_split=3))
        == 1
    )
    assert compute_adjusted_rand_index(truth, cut_tree(tree, [3])[0]) < 1


@given(st.integers(2, 40), st.integers(0, 100))
def test_cut_matches_scipy_when_no_merges_tie(n_points, seed):
    points = np.random.default_rng(seed).normal(size=(n_points, 2))
    tree = compute_linkage(cdist(points, points), "average")
    for k, labels in enumerate(cut_tree(tree, range(1, n_points)), 1):
        assert compute_adjusted_rand_index(labels, fcluster(tree, k, "maxclust")) == 1


def test_cut_yields_each_cluster_count_when_all_merges_tie():
    partitions = cut_tree(compute_linkage(1 - np.eye(9), "average"), range(1, 10))
    assert [len(set(labels)) for labels in partitions] == list(range(1, 10))
