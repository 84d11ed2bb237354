"""Fit the classifier of all features, and those of panels, on each split of a design."""

from typing import NamedTuple

import numpy as np

from omitype.base.discriminant import compute_softmax
from omitype.preprocessing import Transform
from omitype.runtime import progress
from omitype.transfer.design import ColumnStore, Design, FeatureSet, Split
from omitype.transfer.logistic import LogisticModel, fit_logistic_model
from omitype.transfer.panel import fit_panel_transform
from omitype.transfer.selection import select_features, weight_contrasts

# The L2 penalty for each unit of total feature variance, which makes the logits' prior variance constant.
PENALTY_PER_VARIANCE = 1 / 15
MIN_PENALTY = 1.0
# With several omics, this fraction of the samples is repeated with one omic only, so that any one can classify.
SINGLE_OMIC_FRACTION = 0.5


class SplitFit(NamedTuple):
    """A classifier that was fitted on the training samples of a split."""

    features: FeatureSet
    model: LogisticModel  # of the features at unit variance
    logits: np.ndarray  # of every sample; NaN for one that has none of the features' omics
    transforms: dict[int, Transform] | None = None  # of a panel, by omic index


def fit_all_features(design: Design, panel_size: int, seed: int) -> tuple[list[SplitFit], list[FeatureSet]]:
    """Return each split's classifier, and the `panel_size` features that best reproduce it, in order of selection."""
    store = design.load_columns([split.features for split in design.splits], is_raw=False)
    targets = np.eye(design.class_count)[design.codes]
    fits, rankings = [], []
    with progress.track_stage("Cross-validating") as advance:
        for split in design.splits:
            values, weights = store.get_columns(split.features), split.weights / split.weights.max()
            model = _fit_split(design, split, split.features, values, weights.astype(np.float32), targets, seed)
            fits.append(SplitFit(split.features, model, model.compute_logits(values, design.has_omic)))
            if panel_size:
                logits = fits[-1].logits[split.is_training]
                contrasts = weight_contrasts(logits, compute_softmax(logits))
                rankings.append(split.features.take(select_features(values[split.is_training], contrasts, panel_size)))
            advance(len(fits) / len(design.splits))
    return fits, rankings


def fit_panel(
    design: Design, split: Split, features: FeatureSet, raw_store: ColumnStore, full_fit: SplitFit, seed: int
) -> SplitFit:
    """Fit a panel's own preprocessing, and its classifier to the probabilities of the classifier of all features."""
    values, transforms = np.zeros((len(design.samples), len(features.omic_indices)), np.float32), {}
    for omic_index in np.unique(features.omic_indices).tolist():
        omic, is_in_omic = design.omics[omic_index], features.omic_indices == omic_index
        raw_values = raw_store.get_columns(features.take(is_in_omic))
        names = omic.features[features.feature_indices[is_in_omic]]
        transforms[omic_index] = fit_panel_transform(raw_values[split.is_training], names, omic.transform)
        values[:, is_in_omic] = transforms[omic_index].apply(raw_values)
    weights = np.ones(values.shape[1], np.float32)
    model = _fit_split(design, split, features, values, weights, compute_softmax(full_fit.logits), seed)
    has_omic = _mask_unused_omics(design, features)
    logits = np.where(has_omic.any(axis=1, keepdims=True), model.compute_logits(values, has_omic), np.nan)
    return SplitFit(features, model, logits, transforms)


def collect_predictions(design: Design, fits: list[SplitFit]) -> np.ndarray:
    """Return each sample's class from the fold that did not train on it, or -1 if it lacks the features."""
    predictions = np.full(len(design.samples), -1)
    for split, fit in zip(design.splits, fits, strict=True):
        is_tested = ~split.is_training & ~np.isnan(fit.logits[:, 0])
        predictions[is_tested] = fit.logits[is_tested].argmax(axis=1)
    return predictions


def _mask_unused_omics(design: Design, features: FeatureSet) -> np.ndarray:
    return design.has_omic & np.isin(np.arange(len(design.omics)), features.omic_indices)


def _fit_split(
    design: Design,
    split: Split,
    features: FeatureSet,
    values: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    seed: int,
) -> LogisticModel:
    has_omic, rng = _mask_unused_omics(design, features), np.random.default_rng(seed)
    rows = np.flatnonzero(split.is_training & has_omic.any(axis=1))
    repeated_rows = rows[(has_omic[rows].sum(axis=1) > 1) & (rng.random(len(rows)) < SINGLE_OMIC_FRACTION)]
    kept_omics = (rng.random((len(repeated_rows), len(design.omics))) * has_omic[repeated_rows]).argmax(axis=1)
    all_rows = np.concatenate([rows, repeated_rows])
    weighted, has_omic = values[all_rows], has_omic[all_rows]
    weighted *= weights
    weighted[len(rows) :] *= features.omic_indices == kept_omics[:, None]
    has_omic[len(rows) :] = np.arange(len(design.omics)) == kept_omics[:, None]
    penalty = max(MIN_PENALTY, PENALTY_PER_VARIANCE * float(weights @ weights))
    model = fit_logistic_model(weighted, has_omic, targets[all_rows], penalty)
    return model._replace(weights=model.weights * weights[:, None])
