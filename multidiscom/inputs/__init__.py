"""From users' arrays and tables to validated float64 arrays."""

from multidiscom.inputs.schema import Dataset, Schema
from multidiscom.inputs.training import prepare
from multidiscom.inputs.visits import to_wide

__all__ = ["Dataset", "Schema", "prepare", "to_wide"]
