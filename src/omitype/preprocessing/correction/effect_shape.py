"""Recognize effects whose distribution over the features is not that of a disease subtype."""

import numpy as np

from omitype.preprocessing.correction.factors import Factor, FactorKind
from omitype.preprocessing.correction.shared_clusters import compute_group_means
from omitype.preprocessing.preprocessed_omic import PreprocessedOmic

# The shape of an effect is judged on at least this many features.
MIN_FEATURES = 50
# The X and Y chromosomes hold about 4% of the genes.
MAX_SEX_LINKED_FRACTION = 0.05
# A feature is affected if it differs by this many standard deviations, and by this many standard errors.
MIN_EFFECT_SIZE, MIN_Z_SCORE = 0.5, 4.0
# The affected features must make up this fraction of the squared distance between two subtypes.
MIN_AFFECTED_FRACTION = 0.6
# Bins of abundance must explain this fraction of the effects, beyond twice what they would by chance.
MIN_ABUNDANCE_R2, ABUNDANCE_BIN_COUNT = 0.3, 10


def find_sex_linked_features(
    omic: PreprocessedOmic, labels: np.ndarray, pairs: list[tuple[int, int]]
) -> dict[tuple[int, int], np.ndarray]:
    """Return the pairs of subtypes that differ in no more features than the sex chromosomes hold, with their masks."""
    means, sizes, deviations = _compute_group_statistics(omic, labels)
    masks = {}
    for first, second in pairs:
        squares, sampling_variance = (
            ((means[first] - means[second]) / deviations) ** 2,
            1 / sizes[first] + 1 / sizes[second],
        )
        is_affected = squares > np.maximum(MIN_EFFECT_SIZE**2, MIN_Z_SCORE**2 * sampling_variance)
        excess = squares - sampling_variance
        if (
            0 < is_affected.mean() <= MAX_SEX_LINKED_FRACTION
            and excess[is_affected].sum() >= MIN_AFFECTED_FRACTION * excess.sum()
        ):
            masks[first, second] = is_affected
    return masks


def describe_technical_shape(omic: PreprocessedOmic, factor: Factor) -> str | None:
    """Return a clause if the differences between the factor's levels have a shape that only measurement gives."""
    if len(omic.features) < MIN_FEATURES or factor.kind is FactorKind.SEX:
        return None
    means, sizes, deviations = _compute_group_statistics(omic, factor.codes)
    effects, sizes = (means - sizes.T @ means / sizes.sum())[sizes[:, 0] > 0], sizes[sizes[:, 0] > 0]
    mask = omic.transform.feature_mask
    raw_effects = effects / np.where(omic.transform.scale[mask] > 0, omic.transform.scale[mask], np.inf)
    abundance_r2 = _compute_abundance_r2(raw_effects * np.sqrt(sizes), omic.transform.center[mask])
    if abundance_r2 >= MIN_ABUNDANCE_R2 + 2 * ABUNDANCE_BIN_COUNT / len(deviations):
        return "its effect on a feature follows that feature's abundance"
    if factor.kind is FactorKind.TECHNICAL and (_is_gaussian(raw_effects) or _is_gaussian(effects / deviations)):
        return "it shifts all features by normally distributed amounts, with no markers"
    return None


def _compute_group_statistics(omic: PreprocessedOmic, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the groups' means, their sizes as a column, and each feature's standard deviation within them."""
    sizes = np.bincount(codes[codes >= 0])[:, None]
    sums, squares = omic.compute_group_sums(codes, len(sizes))
    means = sums / np.maximum(sizes, 1)
    variances = (squares - (sums * means).sum(axis=0)) / max(sizes.sum() - len(sizes), 1)
    return means, sizes, np.sqrt(np.maximum(variances, 1e-3 * abs(variances.mean()) + 1e-30))


def _compute_abundance_r2(effects: np.ndarray, abundances: np.ndarray) -> float:
    """Return the fraction of the effects' variance over the features that bins of abundance explain."""
    bins = abundances.argsort().argsort() * ABUNDANCE_BIN_COUNT // len(abundances)
    centered = (effects - effects.mean(axis=1, keepdims=True)).T
    return float(
        np.square(compute_group_means(centered, bins, ABUNDANCE_BIN_COUNT)[bins]).sum()
        / (np.square(centered).sum() + 1e-30)
    )


def _is_gaussian(effects: np.ndarray) -> bool:
    """Return whether the levels × features effects pass a Jarque–Bera test against skewness and heavy tails."""
    standardized = (effects - effects.mean(axis=1, keepdims=True)) / (effects.std(axis=1, keepdims=True) + 1e-30)
    skewness, excess_kurtosis = np.mean(standardized**3), np.mean(standardized**4) - 3
    effect_count = (len(effects) - 1) * effects.shape[1]
    return bool(skewness**2 / 6 + max(excess_kurtosis, 0) ** 2 / 24 < 10 / effect_count + 0.002)
