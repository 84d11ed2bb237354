"""Decide which of a model's omics each omic of a new cohort is."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from omitype.data import Cohort, Omic
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_examples
from omitype.preprocessing.feature_alignment import align_feature_names, find_feature_indices

# An omic under another name must share this fraction of its own features or of the model's.
MIN_SHARED_FRACTION = 0.1
# It is ambiguous if a second omic of the model shares this fraction of what the first does.
MAX_RUNNER_UP_RATIO = 0.5


class MatchedOmic(NamedTuple):
    """An omic of the cohort, and its name in the model."""

    model_name: str
    omic: Omic


def match_omics(cohort: Cohort, features: Mapping[str, pd.Index]) -> tuple[dict[str, MatchedOmic], list[Diagnostic]]:
    """Match omics by name, or else by their features. Several may be the same omic if they share no sample.

    `features` has the features that the model uses, by omic. The result has the cohort's names as its keys.
    """
    matches: dict[str, MatchedOmic] = {}
    diagnostics = []
    for name in sorted(cohort, key=lambda name: (name not in features, name)):
        omic = cohort[name]
        model_name = _find_model_omic(omic, {name: features[name]} if name in features else features, name in features)
        duplicates = [
            other_name
            for other_name, other in matches.items()
            if other.model_name == model_name and other.omic.samples.isin(omic.samples).any()
        ]
        if duplicates and duplicates[0] not in features:
            raise InputError(
                f"{omic.origin} and {cohort[duplicates[0]].origin} both have features of the model's {model_name!r}, "
                f"for the same samples. Name the right one, as in {model_name}=FILE.",
                path=omic.origin,
            )
        if model_name is None or duplicates:
            cause = "has none of the model's features" if name in features else "is not in the model"
            diagnostics.append(Diagnostic("omic_ignored", "warning", f"{omic.origin} {cause}, and is ignored."))
            continue
        matches[name] = MatchedOmic(model_name, omic)
        if model_name != name:
            message = f"{omic.origin} is used as the model's {model_name!r}, by its features."
            diagnostics.append(Diagnostic("omic_matched_by_features", "warning", message))
    if not matches:
        raise _build_mismatch_error(cohort, features)
    return matches, diagnostics


def align_features(omic: Omic, features: pd.Index) -> tuple[Omic, list[Diagnostic]]:
    """Spell the omic's features as the model's."""
    omic, notes = align_feature_names(omic, features)
    return omic, [Diagnostic("features_renamed", "warning", note) for note in notes]


def _count_shared_features(omic: Omic, features: pd.Index) -> int:
    return int(np.count_nonzero(find_feature_indices(features, omic.features) >= 0))


def _find_model_omic(omic: Omic, features: Mapping[str, pd.Index], is_named: bool) -> str | None:
    counts = pd.Series({name: _count_shared_features(omic, ids) for name, ids in features.items()})
    counts = counts.sort_values(ascending=False, kind="stable")
    best_name, best_count = counts.index[0], counts.iloc[0]
    if best_count <= (0 if is_named else MIN_SHARED_FRACTION * min(omic.shape[1], len(features[best_name]))):
        return None
    if len(candidates := counts.index[counts > MAX_RUNNER_UP_RATIO * best_count]) > 1:
        raise InputError(
            f"{omic.origin}: its name does not say which of the model's omics it is "
            f"({format_examples(candidates, 20)}). Name it, as in {best_name}=FILE.",
            path=omic.origin,
        )
    return best_name


def _build_mismatch_error(cohort: Cohort, features: Mapping[str, pd.Index]) -> InputError:
    name = min(cohort, key=lambda name: name not in features)
    omic = cohort[name]
    model_name = max(features, key=lambda key: (key == name, _count_shared_features(omic, features[key])))
    return InputError(
        f"{omic.origin}: its features ({format_examples(omic.features)}) are not those of any of the model's omics "
        f"({format_examples(features, 20)}). Use the names that {model_name!r} has: "
        f"{format_examples(features[model_name])}.",
        path=omic.origin,
    )
