"""Batch scoring: an input cut into partitions, each scored by one function, here or on a Dask cluster."""
