"""NEMO: neighborhood-based multi-omic clustering (Rappoport and Shamir, Bioinformatics 2019)."""

from omitype.methods.nemo.estimator import NEMO

__all__ = ["NEMO"]
