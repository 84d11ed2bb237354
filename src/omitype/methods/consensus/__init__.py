"""Consensus, the default method. `analysis` runs its steps, and docs/consensus.md gives the model."""

from omitype.methods.consensus import migration  # noqa: F401 (registers its records)
from omitype.methods.consensus.estimator import Consensus

__all__ = ["Consensus"]
