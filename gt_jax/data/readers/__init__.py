"""Readers of general graphs: files, folders and Python objects."""

from gt_jax.data.readers.objects import from_objects
from gt_jax.data.readers.sources import holds_graphs, is_graph_source, read_graphs, stream_graphs

__all__ = ["from_objects", "holds_graphs", "is_graph_source", "read_graphs", "stream_graphs"]
