"""Match the features of new samples to those of a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from omitype.data import Omic
from omitype.identifiers.features import strip_feature_versions
from omitype.identifiers.matching import match_id_indices


def align_feature_names(omic: Omic, features: pd.Index) -> tuple[Omic, list[str]]:
    """Return the omic with the model's spelling of its features, and a note if that differs."""
    indices, names = find_feature_indices(features, omic.features), omic.features.to_numpy(object, copy=True)
    names[indices[indices >= 0]] = features[indices >= 0]
    if not (is_renamed := names != omic.features).any():
        return omic, []
    example = f"{omic.features[is_renamed][0]!r} for {names[is_renamed][0]!r}"
    note = f"{omic.origin}: {is_renamed.sum():,} features are spelt otherwise than the model's, such as {example}."
    return replace(omic, features=pd.Index(names, dtype=object)), [note]


def find_feature_indices(expected: pd.Index, available: pd.Index) -> np.ndarray:
    """Return each expected feature's index in `available`, or -1. Names match as ids do, and across versions."""
    if (indices := available.get_indexer(expected)).min() >= 0:
        return indices
    unversioned = [strip_feature_versions(ids.astype(str)) for ids in (expected, available)]
    if all(ids.is_unique for ids in unversioned):
        return match_id_indices(unversioned[0], unversioned[1])
    return match_id_indices(expected, available)
