"""Estimate the effect of a technical or demographic factor on an omic, and remove it."""
