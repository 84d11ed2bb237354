"""Select SMRT's sampled set: the samples that are clustered. The k-NN classifier labels the others."""

from collections.abc import Sequence

import numpy as np

from omitype.base.partition import OmicView
from omitype.methods.perturbation.denoising import N_PERTURBED_COMPONENTS

# The set is widened if the complete samples are fewer than this, or than half of the cohort.
MIN_COMPLETE_SAMPLES = 100
# A widened set includes this many samples of each omic before the rest are drawn.
RESERVED_SAMPLES_PER_OMIC = 100
# The z-score (one-sided p = 0.001) above which the complete samples differ from the others.
MAX_SHIFT_Z_SCORE = 3.1


def select_sampled_set(
    views: Sequence[OmicView], n_samples: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the sorted indices of at most `size` samples, and a note if some of them lack an omic."""
    omic_counts = np.bincount(np.concatenate([view.sample_indices for view in views]), minlength=n_samples)
    is_complete = omic_counts == len(views)
    n_complete, sort_keys = int(is_complete.sum()), rng.random(n_samples)
    if n_complete < min(size, n_samples, max(MIN_COMPLETE_SAMPLES, n_samples / 2)):
        reason = f"Only {n_complete:,} of {n_samples:,} samples have every omic"
    elif shifted := [view.name for view in views if _has_mean_shift(view.scores, is_complete[view.sample_indices])]:
        reason = f"The {n_complete:,} samples that have every omic differ from the rest in {', '.join(shifted)}"
    else:
        return np.sort(np.argsort(sort_keys - is_complete)[: min(size, n_complete)]), ()
    n_reserved = min(RESERVED_SAMPLES_PER_OMIC, size // (2 * len(views)))
    reserved = [view.sample_indices[sort_keys[view.sample_indices].argsort()[:n_reserved]] for view in views]
    sort_keys[np.concatenate(reserved)] = -1
    note = f"{reason}, so the sampled set was widened to samples that lack some."
    return np.sort(sort_keys.argsort()[:size]), (note,)


def _has_mean_shift(scores: np.ndarray, mask: np.ndarray) -> bool:
    """Return whether the mean of the rows in `mask` differs significantly from that of a random subset."""
    if mask.all():
        return False
    scores = scores[:, :N_PERTURBED_COMPONENTS]
    scores = scores - scores.mean(axis=0, dtype=np.float64)
    # The components are uncorrelated, so their squared z-scores sum to a χ² statistic.
    variances = scores.var(axis=0, ddof=1) * mask.sum() * (1 - mask.mean())
    squared_z_scores = (mask @ scores) ** 2 / np.maximum(variances, np.finfo(float).tiny)
    cube_root_variance = 2 / (9 * len(squared_z_scores))  # Wilson and Hilferty's normal approximation
    z_score = (np.cbrt(squared_z_scores.mean()) - 1 + cube_root_variance) / np.sqrt(cube_root_variance)
    return bool(z_score > MAX_SHIFT_Z_SCORE)
