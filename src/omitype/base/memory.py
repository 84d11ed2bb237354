"""Estimate the memory that a fit holds beside the blocks in flight."""

import math

import pandas as pd

from omitype.data import Cohort
from omitype.preprocessing.sampling import MAX_FULL_FIT_SAMPLES

# Ids, statistics and results of the fit sample, as measured.
BYTES_PER_FIT_SAMPLE = 500
BYTES_PER_FEATURE = 500
# An assignment as it arrives and as it is concatenated, and the label, confidence and outlier mark.
BYTES_PER_SAMPLE = 28
# An id that is no position, with its hash table and its routing to a block.
BYTES_PER_ID = 120


def estimate_fit_memory(cohort: Cohort, rank: int, working_bytes: float) -> int:
    """Return the bytes for fitting a whole cohort. `working_bytes` is what the method itself needs."""
    component_bytes = sum(4 * sum(omic.shape) * min(rank, *omic.shape) for omic in cohort.values())
    feature_count = sum(len(omic.features) for omic in cohort.values())
    resident_bytes = component_bytes + BYTES_PER_FIT_SAMPLE * len(cohort.samples) + BYTES_PER_FEATURE * feature_count
    row_counts = [omic.shape[0] for omic in cohort.values()]
    gram_bytes = max((3 * 4 * count**2 for count in row_counts if count <= MAX_FULL_FIT_SAMPLES), default=0)
    chunk_bytes = max(3 * 4 * math.prod(omic.matrix.chunk_shape) for omic in cohort.values())
    # Decomposition and clustering follow one another.
    return int(resident_bytes + max(chunk_bytes + gram_bytes, 2 * component_bytes + working_bytes))


def estimate_labeling_memory(cohort: Cohort) -> int:
    """Return the bytes for the ids and labels of every sample."""
    id_count = sum(len(omic.samples) for omic in cohort.values() if not isinstance(omic.samples, pd.RangeIndex))
    return BYTES_PER_SAMPLE * len(cohort.samples) + BYTES_PER_ID * id_count
