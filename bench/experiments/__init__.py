"""The experiments of bench/papers.py. Each returns a list of tables, whose index name states their quantity."""
