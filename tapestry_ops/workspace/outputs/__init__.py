"""From a prediction to the rows of a hub's file."""

from tapestry_ops.workspace.outputs.table import Table, submission_table

__all__ = ["Table", "submission_table"]
