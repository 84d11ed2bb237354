"""Named omics as lazy matrices, with sample ids and feature names."""

from omitype.clinical import Clinical, Endpoint
from omitype.data.cohort import Cohort, as_cohort
from omitype.data.lazy_matrix import LazyMatrix
from omitype.data.omic import Omic

__all__ = ["Clinical", "Cohort", "Endpoint", "LazyMatrix", "Omic", "as_cohort"]
