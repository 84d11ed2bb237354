"""Convert input files into a cohort store."""

from pathlib import Path

from omitype import io
from omitype.io import store
from omitype.pipeline.inputs import Inputs
from omitype.pipeline.output import open_store_output
from omitype.pipeline.summary import Summary, summarize_cohort
from omitype.runtime import memory_budget, progress


def ingest(inputs: Inputs, out: str | Path) -> Summary:
    """Convert the inputs once into a store, which later jobs read in place.

    Parameters
    ----------
    inputs : Inputs
        The files.
    out : str or path-like
        A new path or address, or that of an earlier store.

    Returns
    -------
    dict
        What was read, inferred and dropped.
    """
    with open_store_output(out) as path:
        cohort = inputs.read()
        memory_budget.require_memory(store.estimate_writing_memory(cohort), f"Storing {len(cohort.samples):,} samples")
        with progress.enter_phase(progress.Phase.WRITING):
            io.write_store(cohort, path)
    return summarize_cohort(cohort, {})
