"""Dask arrays, series and frames as the input of `find_threshold`."""
