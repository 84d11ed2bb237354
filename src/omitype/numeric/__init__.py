"""Numerical routines on in-memory arrays: column statistics, nearest neighbors, clustering and its metrics."""
