"""Infer a table's type, orientation and column roles."""
