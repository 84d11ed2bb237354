"""Choose between one population, the modes, and the consensus of an ensemble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from omitype.base.result import Structure
from omitype.methods.consensus.config import CONFIG
from omitype.methods.consensus.mode_merging import Modes, find_modes
from omitype.methods.consensus.representation import Representation
from omitype.methods.consensus.solutions import EnsembleSolution, ModeSolution, Solution
from omitype.methods.consensus.tendency import (
    assess_cluster_tendency,
    compute_explained_variance,
    compute_homogeneity_p_value,
)


class Selection(NamedTuple):
    """The chosen solution, and the evidence for choosing it."""

    solution: Solution
    modes: Modes
    structure: Structure


def select_solution(
    data: Representation,
    alpha: float,
    rng: np.random.Generator,
    *,
    n_resamples: int,
    dimensions: Sequence[int],
    must_divide: bool = False,
) -> Selection:
    """Test for structure at level `alpha`, and fit the solution. With `must_divide`, one population is divided too."""
    modes = find_modes(data.signal, rng)
    structure = assess_cluster_tendency(data, modes, alpha, rng)
    if structure.kind == "none" and not must_divide:
        return Selection(ModeSolution.fit(data, np.zeros_like(modes.labels), rng), modes, structure)

    def is_divisible(confirmed_below: float) -> bool:
        # Real modes are never quite elliptical, so dividing them takes stronger evidence than dividing the cohort.
        p_value = compute_homogeneity_p_value(data, np.arange(len(data)), confirmed_below, rng, modes.labels)
        return p_value <= alpha / 10

    n_modes = len(modes.gap_llrs)
    if n_modes == 1 or (n_modes < CONFIG.min_sufficient_modes and is_divisible(confirmed_below=0)):
        solution = EnsembleSolution.fit(data, modes, n_resamples, dimensions, rng)
        if (
            n_modes == 1
            or (solution.n_clusters > n_modes and solution.reproducibility >= CONFIG.decisive_reproducibility)
            or (compute_explained_variance(data, modes) < CONFIG.min_explained_variance and is_divisible(alpha))
        ):
            return Selection(solution, modes, structure)
    return Selection(ModeSolution.fit(data, modes.labels, rng), modes, structure)
