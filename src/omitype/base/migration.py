"""Read the predictor records of released model formats."""

from dataclasses import replace
from typing import Any

import numpy as np

from omitype.base.embedding import JointEmbedding
from omitype.base.fitted_omic import FittedOmic
from omitype.base.knn_classifier import KNNReferenceSet, MultiOmicKNNClassifier
from omitype.base.outliers import OutlierDetector
from omitype.base.predictor import Predictor
from omitype.preprocessing.migration import set_batch_column
from omitype.storage.serialization import register_migration


@register_migration("Predictor")
def migrate_predictor(**fields: Any) -> Predictor:
    """Convert a predictor of model format 1."""
    omics = {
        name: replace(omic, transform=set_batch_column(omic.transform, fields["batch"]))
        for name, omic in fields["omics"].items()
    }
    # The format has no joint embedding, so one is fitted to the subtype centers.
    detectors = {name: omic.outlier_detector for name, omic in omics.items()}
    centers = {name: (np.flatnonzero(d.is_observed), d.centers[d.is_observed]) for name, d in detectors.items()}
    return Predictor(omics, fields["labeller"], fields["numbers"], JointEmbedding.fit(centers))


@register_migration("FittedOmic")
def migrate_fitted_omic(**fields: Any) -> FittedOmic:
    """Convert a fitted omic of model format 1."""
    return FittedOmic(fields["transform"], fields["basis"], fields["extents"])


@register_migration("Extents")
def migrate_outlier_detector(**fields: Any) -> OutlierDetector:
    """Convert an outlier detector of model format 1."""
    return OutlierDetector(fields["centres"], fields["fences"])


@register_migration("NeighbourVote")
def migrate_knn_classifier(**fields: Any) -> MultiOmicKNNClassifier:
    """Convert a nearest-neighbor classifier of model format 1."""
    return MultiOmicKNNClassifier(fields["omics"], fields["n_labels"])


@register_migration("Voters")
def migrate_reference_set(**fields: Any) -> KNNReferenceSet:
    """Convert one omic's reference samples of model format 1."""
    return KNNReferenceSet(fields["scores"], fields["labels"], fields["neighbours"], fields["weight"])
