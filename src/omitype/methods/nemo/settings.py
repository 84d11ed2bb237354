"""NEMO's parameters, resolved for each omic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Kernel = Literal["released", "paper"]
Metric = Literal["euclidean", "cosine", "correlation"]


@dataclass(frozen=True)
class Settings:
    n_clusters: int | None
    n_neighbors: Mapping[str, int | None]
    metrics: Mapping[str, Metric]
    kernel: Kernel
    seed: int
