from dataclasses import replace

import numpy as np
import pytest

from omitype.base.knn_classifier import FALLBACK_WEIGHT, KNNReferenceSet, MultiOmicKNNClassifier


def sample_classes(n_samples, distance, seed, class_weights=(0.5, 0.3, 0.19, 0.01)):
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(class_weights), n_samples, p=class_weights).astype(np.int32)
    return (np.eye(20)[labels] * distance / np.sqrt(2) + rng.normal(size=(n_samples, 20))).astype(np.float32), labels


def sample_rings(n_samples, seed):
    rng = np.random.default_rng(seed)
    labels, angles = rng.integers(2, size=n_samples, dtype=np.int32), rng.uniform(0, 2 * np.pi, n_samples)
    radii = 1 + 2 * labels + rng.normal(0, 0.1, n_samples)
    return (radii * np.array([np.cos(angles), np.sin(angles)])).T.astype(np.float32), labels


@pytest.mark.parametrize(
    "sample_points",
    [lambda n_samples, seed, distance=distance: sample_classes(n_samples, distance, seed) for distance in (4, 8, 14)]
    + [sample_rings],
    ids=["overlapping", "adjacent", "separated", "rings"],
)
def test_core_regions_agree_with_the_full_vote(sample_points):
    reference = KNNReferenceSet.fit(*sample_points(1_500, 0), None, 1)
    queries = sample_points(5_000, 1)[0]
    queries[:100] *= 5  # outside the calibrated range
    actual, expected = (model.predict_proba(queries, 4) for model in (reference, replace(reference, core_regions=None)))
    np.testing.assert_array_equal(actual.argmax(axis=1), expected.argmax(axis=1))
    assert (actual != expected).any(axis=1).mean() < 4 / 1_500


def test_core_regions_cover_separated_classes_and_exclude_outliers():
    core_regions = KNNReferenceSet.fit(*sample_classes(2_000, 14, 0), None, 1).core_regions
    queries = sample_classes(5_000, 14, 1)[0]
    assert (core_regions.predict(queries) >= 0).mean() > 0.99
    assert (core_regions.predict(queries + 3) < 0).all()


def test_discriminant_axes_are_used_only_when_nuisance_variance_dominates():
    (scores, labels), (queries, truth) = sample_classes(600, 10, 0), sample_classes(500, 10, 1)
    assert KNNReferenceSet.fit(scores, labels, None, 1).axes is None
    scales = np.where(np.arange(20) < 10, 1, 20).astype(np.float32)
    reference = KNNReferenceSet.fit(scores * scales, labels, None, 1)
    assert (reference.predict_proba(queries * scales, 4).argmax(axis=1) == truth).mean() > 0.98


def test_fallback_omic_only_labels_samples_that_lack_the_others():
    scores, labels = sample_classes(200, 14, 0, (0.5, 0.5))
    omics = {"a": KNNReferenceSet(scores, 1 - labels, 5, FALLBACK_WEIGHT), "b": KNNReferenceSet(scores, labels, 5, 1)}
    is_missing = np.arange(200) < 50
    partial_scores = np.where(is_missing[:, None], np.nan, scores)
    probabilities = MultiOmicKNNClassifier(omics, 2).predict_proba({"a": scores, "b": partial_scores})
    np.testing.assert_allclose(probabilities, np.eye(2)[np.where(is_missing, 1 - labels, labels)], atol=1e-6)
