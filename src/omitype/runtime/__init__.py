"""Task execution: the Dask client, blockwise graphs, the memory budget, scratch space and progress."""
