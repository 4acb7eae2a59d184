"""Fitting data too tall for memory, from chunks, Parquet files or Dask collections."""

from multidiscom.streaming.chunks import Roles
from multidiscom.streaming.fitting import is_dask, read_chunks, read_dask
from multidiscom.streaming.folds import chunk_folds

__all__ = ["Roles", "chunk_folds", "is_dask", "read_chunks", "read_dask"]
