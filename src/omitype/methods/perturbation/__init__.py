"""Perturbation clustering: PINS for one omic, and SMRT for several."""

from omitype.methods.perturbation.pins import PINS
from omitype.methods.perturbation.smrt import SMRT

__all__ = ["PINS", "SMRT"]
