"""Tables as people save them: delimited text in any usual dialect, and Excel workbooks."""

from gt_jax.data.tables.table import Table, TableStream, open_table

__all__ = ["Table", "TableStream", "open_table"]
