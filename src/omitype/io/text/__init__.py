"""Parse delimited text."""
