"""The fork server of local workers imports this module, so that no worker spends time on imports."""

import gc
import os
from importlib import import_module

from omitype.cli.startup import skip_optional_imports
from omitype.runtime.blas import THREAD_COUNT_VARIABLES

# Dask gives a worker one BLAS thread through its environment, which a forked worker's libraries have already read.
for name in THREAD_COUNT_VARIABLES:
    os.environ.setdefault(name, "1")
gc.disable()
with skip_optional_imports():
    for name in ("distributed", "zarr", "omitype.methods.consensus"):
        import_module(name)
gc.freeze()
gc.enable()
