"""Everything that accesses a store: paths, array sources, Zarr groups, serialization, checkpoints and locking."""
