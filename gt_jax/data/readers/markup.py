"""GraphML and GML files. NetworkX parses both."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.parsers import expat

from gt_jax.data.config import Limits
from gt_jax.data.opening import format_suffix, text_lines
from gt_jax.data.readers.collect import collect
from gt_jax.data.readers.networks import from_networkx
from gt_jax.data.readers.single import BadGraph
from gt_jax.data.records import Records
from gt_jax.errors import InputError

SUFFIXES = (".graphml", ".gml")

_GRAPHML_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
# Strings and comments are matched only to step over them.
_GML_GRAPH = re.compile(r'"[^"]*"|#.*|(\bgraph\s*\[)')


def read_markup(origin: Path, paths: Sequence[Path], limits: Limits) -> Records:
    import networkx

    singles = []
    for path in paths:
        text = "".join(text_lines(path, limits))
        parse = _parse_gml if format_suffix(path) == ".gml" else _parse_graphml
        try:
            graphs = parse(text)
        except (networkx.NetworkXError, expat.ExpatError, BadGraph) as error:
            raise InputError(f"Cannot read {path}: {error}. Mend it, or export it again.") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            # NetworkX lets these through, for a value that is not of its declared type, say.
            raise InputError(
                f"Cannot read {path}: it has a malformed entry ({error}). Mend it, or export it "
                "again."
            ) from None
        for number, graph in enumerate(graphs, 1):
            place = str(path) if len(graphs) == 1 else f"{path}, graph {number}"
            try:
                singles.append(from_networkx(graph, place))
            except BadGraph as error:
                raise InputError(f"Cannot use {place}: {error}.") from None
    return collect(str(origin), singles)


def _parse_gml(text: str) -> list[Any]:
    import networkx

    start = next((match.end() for match in _GML_GRAPH.finditer(text) if match[1]), None)
    if start is None:
        raise BadGraph("it holds no graph")
    # NetworkX refuses repeated edges unless the file announces them, which few files do.
    return [networkx.parse_gml(f"{text[:start]} multigraph 1 {text[start:]}", label=None)]


def _parse_graphml(text: str) -> list[Any]:
    from networkx.readwrite.graphml import GraphMLReader

    text = text.lstrip().replace("<graphml>", f'<graphml xmlns="{_GRAPHML_NAMESPACE}">', 1)
    declared = _count_nodes_safely(text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About ports and untyped keys; neither loses a node.
        graphs = list(GraphMLReader(force_multigraph=True)(string=text))
    if not graphs:
        raise BadGraph("it holds no GraphML graph")
    if (found := sum(len(graph) for graph in graphs)) != declared:
        raise BadGraph(
            f"it declares {declared:,} nodes but its graphs have {found:,}, so an id is repeated, "
            "an edge names an unknown node, or a graph is nested in a node"
        )
    return graphs


def _count_nodes_safely(text: str) -> int:
    """Refuses entities, which can fill the memory or name other files, before any is expanded."""
    nodes = 0

    def refuse(name: str, *_: Any) -> None:
        raise BadGraph(f"it defines the XML entity {name!r}, and entities are not allowed")

    def count(tag: str, _: Any) -> None:
        nonlocal nodes
        nodes += tag == f"{_GRAPHML_NAMESPACE} node"

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.EntityDeclHandler, parser.StartElementHandler = refuse, count
    parser.Parse(text, True)
    return nodes
