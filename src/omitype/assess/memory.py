"""The memory that an assessment and its report require."""

from omitype.clinical import Clinical
from omitype.runtime.memory_budget import MB

# Matplotlib, lifelines and SciPy, and the analyses that run on a bounded sample.
FIXED_BYTES = 220 * MB
BYTES_PER_OMIC = 4 * MB  # its figures, which the page embeds
BYTES_PER_SAMPLE = 24
BYTES_PER_CLINICAL_CELL = 40
# Analyses of the whole clinical table sample its rows down to this many cells.
MAX_CLINICAL_CELLS = 2_000_000
MIN_CLINICAL_SAMPLES = 2_000
MAX_CLINICAL_SAMPLES = 100_000


def get_clinical_sample_size(clinical: Clinical | None) -> int:
    """Return the number of samples that analyses of all clinical columns are limited to."""
    n_columns = 0 if clinical is None else clinical.table.shape[1]
    return min(max(MAX_CLINICAL_CELLS // max(n_columns, 1), MIN_CLINICAL_SAMPLES), MAX_CLINICAL_SAMPLES)


def estimate_memory(n_samples: int, clinical: Clinical | None = None, n_omics: int = 1) -> int:
    """Estimate the peak memory of `assess` and `omitype.report.write_report`, beside that of their inputs.

    Parameters
    ----------
    n_samples : int
        The number of labelled samples.
    clinical : Clinical, optional
        The clinical table.
    n_omics : int, default=1
        The number of omics.

    Returns
    -------
    int
        Bytes.
    """
    n_cells = 0 if clinical is None else min(n_samples, get_clinical_sample_size(clinical)) * clinical.table.shape[1]
    return FIXED_BYTES + BYTES_PER_OMIC * n_omics + BYTES_PER_SAMPLE * n_samples + BYTES_PER_CLINICAL_CELL * n_cells
