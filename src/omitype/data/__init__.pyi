from .cohort import Cohort as Cohort
from .cohort import as_cohort as as_cohort
from .lazy_matrix import LazyMatrix as LazyMatrix
from .omic import Omic as Omic
