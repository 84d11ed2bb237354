"""Build the subtype tree of a solution, and the classifier of any of its cuts."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.ensemble_classifier import LinearDiscriminantBatch, scale_scores
from omitype.methods.consensus.hierarchy import Hierarchy, bisect_clusters, merge_clusters
from omitype.methods.consensus.mixture import Mixture
from omitype.methods.consensus.solutions import Refit, Solution
from omitype.methods.consensus.tree_classifier import SubtypeTreeClassifier

# The tree reaches at least this many clusters beyond the best-supported cut.
N_EXTRA_SPLITS = 2


@dataclass(frozen=True, eq=False)
class SubtypeTree:
    """The nested partitions of all samples."""

    hierarchy: Hierarchy
    leaf_classifier: SubtypeTreeClassifier
    base_probabilities: np.ndarray
    n_evaluated_cuts: int  # independent of the requested number of clusters

    @classmethod
    def build(
        cls,
        solution: Solution,
        scores: Mapping[str, np.ndarray],
        samples: np.ndarray,
        min_leaves: int,
        rng: np.random.Generator,
    ) -> Self:
        """Build the tree. `scores` cover all samples, and `samples` are the indices of the solution's rows in them."""
        probabilities = solution.classifier.predict_proba(scores).T
        used_classes, labels = np.unique(probabilities.argmax(axis=0), return_inverse=True)
        tree_labels, parents = merge_clusters(solution.points, labels[samples], len(used_classes))
        n_evaluated_cuts = max(len(parents) + N_EXTRA_SPLITS, CONFIG.initial_max_count) if len(parents) > 1 else 1
        data, splits = solution.data, []
        components = data.components[solution.rows].truncate(max(CONFIG.ensemble_dimensions))
        scaled_scores = scale_scores({name: values[samples] for name, values in scores.items()}, data.scaled_omics)

        def fit_split(members: np.ndarray, is_second_child: np.ndarray) -> np.ndarray:
            """Replace a bisection by a discriminant of the scores, which also applies to new samples."""
            mixture = Mixture.from_labels(components[members], is_second_child.astype(np.intp))
            split = LinearDiscriminantBatch.from_mixture(mixture, data.component_maps, np.eye(2)[None])
            split = _drop_one_sided_omics(split, mixture)
            logits = split.compute_logits({name: values[members] for name, values in scaled_scores.items()})[0]
            margins = logits[1] - logits[0]
            if not margins.min() < 0 < margins.max():
                offset = margins.mean()
                split, margins = replace(split, log_sizes=split.log_sizes - np.array([0, offset])), margins - offset
            if margins.min() <= 0 < margins.max():
                splits.append(split)
            return margins > 0

        hierarchy = Hierarchy(tree_labels[labels[samples]], parents)
        n_leaves, is_training = max(n_evaluated_cuts, min_leaves), np.ones(len(samples), bool)
        parents = bisect_clusters(hierarchy, solution.points, is_training, n_leaves, rng, fit_split).parents
        classifier = SubtypeTreeClassifier(
            base=solution.classifier,
            base_classes=used_classes[tree_labels.argsort()],
            parents=parents,
            splits=splits,
            scaled_omics=data.scaled_omics,
            n_clusters=len(parents),
            calibration=None,
            config=asdict(CONFIG),
        )
        hierarchy = Hierarchy(classifier.route_samples(probabilities, scores)[1], parents)
        return cls(hierarchy, classifier, probabilities, min(n_evaluated_cuts, len(parents)))

    @property
    def best_count(self) -> int:
        """The number of clusters in the best-supported cut."""
        return len(self.leaf_classifier.base_classes)

    def build_classifier(self, n_clusters: int) -> SubtypeTreeClassifier:
        """Return the uncalibrated classifier of the cut with `n_clusters`."""
        n_leaves = max(n_clusters, self.best_count)
        parents, splits = self.hierarchy.parents[:n_leaves], self.leaf_classifier.splits[: n_leaves - self.best_count]
        return replace(self.leaf_classifier, parents=parents, splits=splits, n_clusters=n_clusters)


def build_refit_hierarchy(refit: Refit, n_leaves: int, rng: np.random.Generator) -> Hierarchy:
    """Build the tree of one refit, down to `n_leaves`."""
    tree_labels, parents = merge_clusters(refit.points, refit.labels, refit.labels.max() + 1)
    is_training = np.isin(np.arange(len(refit.labels)), refit.training_rows)
    return bisect_clusters(Hierarchy(tree_labels[refit.labels], parents), refit.points, is_training, n_leaves, rng)


def _drop_one_sided_omics(split: LinearDiscriminantBatch, mixture: Mixture) -> LinearDiscriminantBatch:
    """Zero the terms of omics that one side of the split lacks, whose mean there is unknown."""
    is_used = {name: bool(moments.sizes.all()) for name, moments in zip(split.slopes, mixture.moments, strict=True)}
    slopes = {name: values * is_used[name] for name, values in split.slopes.items()}
    return replace(split, slopes=slopes, intercepts={name: split.intercepts[name] * is_used[name] for name in slopes})
