"""The perturbation clustering of a single omic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omitype.methods.perturbation.denoising import DenoisedScores
from omitype.methods.perturbation.splitting import find_significant_split
from omitype.methods.perturbation.stability import (
    Clusterer,
    PerturbationResult,
    compute_connectivity,
    compute_count_weights,
    run_perturbations,
    select_cluster_count,
)


@dataclass(frozen=True, eq=False)
class OmicClustering:
    """One omic's perturbation results by cluster count, and their connectivity matrix."""

    omic: DenoisedScores
    results: dict[int, PerturbationResult]
    connectivity: np.ndarray
    has_structure: bool  # False if the omic is indistinguishable from noise

    @property
    def sample_indices(self) -> np.ndarray:
        return self.omic.sample_indices

    @property
    def n_clusters(self) -> int:
        """The most stable cluster count."""
        return select_cluster_count(self.results)

    @property
    def labels(self) -> np.ndarray:
        return self.results[self.n_clusters].labels

    @property
    def finest_labels(self) -> np.ndarray:
        """The labels at the largest cluster count."""
        return self.results[max(self.results)].labels

    def to_records(self) -> list[dict[str, object]]:
        """Return the evidence for each cluster count, as the rows of a table."""
        weights = compute_count_weights(self.results)
        return [
            {
                "omic": self.omic.name,
                "clusters": n_clusters,
                "auc": result.auc,
                "stability": result.stability,
                "weight": weights.get(n_clusters, 0.0),
                "chosen": n_clusters == self.n_clusters and self.has_structure,
                "perturbations": len(result.perturbed_labels),
                "noise": self.omic.noise,
                "components": self.omic.points.shape[1],
            }
            for n_clusters, result in self.results.items()
        ]


def cluster_omic(
    omic: DenoisedScores, cluster_counts: Sequence[int], clusterer: Clusterer, rng: np.random.Generator
) -> OmicClustering:
    """Perturb and cluster one omic at each of `cluster_counts`, and test whether it has any structure."""
    results = run_perturbations(omic.points, omic.noise, cluster_counts, clusterer, rng)
    has_structure = omic.is_correlated or find_significant_split(omic.points, 0, rng) is not None
    return OmicClustering(omic, results, compute_connectivity(results), has_structure)
