"""Number and name the subtypes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from omitype.exceptions import InputError
from omitype.formatting import format_examples

_COUNT_BATCH_SIZE = 2**20


def number_by_size(labels: np.ndarray, cohort_labels: np.ndarray | None = None) -> np.ndarray:
    """Return each label's subtype: 1 for the largest, ties in order of appearance, and 0 for an unused label.

    Sizes are counted in `cohort_labels` if it is given.
    """
    unique_labels, first_indices, sizes = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    numbers = np.zeros(labels.max() + 1, np.int64)
    if cohort_labels is not None:
        # In batches, since `bincount` copies its input as 64-bit integers.
        batches = (
            cohort_labels[start:][:_COUNT_BATCH_SIZE] for start in range(0, len(cohort_labels), _COUNT_BATCH_SIZE)
        )
        sizes = np.sum([np.bincount(batch + 1, minlength=len(numbers) + 1) for batch in batches], axis=0)[
            unique_labels + 1
        ]
    numbers[unique_labels[np.lexsort((first_indices, -sizes))]] = np.arange(1, len(unique_labels) + 1)
    return numbers


def validate_subtype_names(names: Mapping[str, Sequence[Any]]) -> dict[str, str]:
    """Return the name of each subtype number, which must be unique and safe in a spreadsheet."""
    validated = {number: str(values[-1]).strip() for number, values in names.items()}
    if invalid := [name for name in validated.values() if not name[:1].isalnum() or not name.isprintable()]:
        message = f"`subtype_names` must start with a letter or a digit, got {format_examples(invalid)}."
        raise InputError(message, parameter="subtype_names")
    return validated


def list_subtype_names(names: Mapping[str, str], n_clusters: int) -> tuple[str, ...]:
    """Return a name for every subtype, or nothing if none is named. An unnamed subtype keeps its number."""
    numbers = [str(number) for number in range(1, n_clusters + 1)]
    if unknown := [number for number in names if number not in numbers]:
        message = f"`subtype_names` names {format_examples(unknown)}, but the subtypes are 1 to {n_clusters}."
        raise InputError(message, parameter="subtype_names")
    ordered_names = tuple(names.get(number, number) for number in numbers)
    if len(set(ordered_names)) < len(ordered_names):
        raise InputError(
            f"`subtype_names` must be unique, got {format_examples(ordered_names, 20)}.", parameter="subtype_names"
        )
    return ordered_names if names else ()


def convert_to_subtypes(labels: np.ndarray, numbers: np.ndarray, names: Sequence[str] = ()) -> Any:
    """Return the subtype numbers or names of a classifier's labels, with a missing value for -1."""
    if names:
        return pd.Categorical.from_codes(np.append(numbers - 1, -1).astype(np.int16)[labels], names)
    is_missing = labels < 0
    return pd.arrays.IntegerArray(numbers[labels], is_missing) if is_missing.any() else numbers[labels]
