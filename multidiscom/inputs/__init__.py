"""From users' arrays and tables to validated float64 arrays."""

from multidiscom.inputs.schema import Dataset, Schema
from multidiscom.inputs.training import prepare, warn_about

__all__ = ["Dataset", "Schema", "prepare", "warn_about"]
