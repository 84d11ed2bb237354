"""Blockwise principal component analysis."""
