"""Draws a molecule or a graph with shaded nodes, as an address for `<img>`."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from gt_jax.report.page import render, svg_address

MOST_NODES = 150

_RED, _BLUE = np.array([232, 96, 76]), np.array([74, 144, 217])
_LONGEST_NAME = 12


def drawing(
    smiles: str | None,
    edges: Int[np.ndarray, "edge 2"],
    shades: Float[np.ndarray, "node"],
    names: Sequence[str] | None = None,
) -> str:
    """Shades run from blue (-1) through white to red (1). Atoms with names show their numbers.

    Of a graph with more than `MOST_NODES` nodes, those with the deepest shades are drawn.
    """
    colours = 255 + np.abs(shades)[:, None] * (np.where(shades[:, None] > 0, _RED, _BLUE) - 255)
    if smiles and len(shades) <= MOST_NODES and (svg := _molecule(smiles, colours, bool(names))):
        return svg_address(svg)
    shown = np.argsort(-np.abs(shades), kind="stable")[:MOST_NODES]
    return svg_address(_graph(np.sort(shown).tolist(), edges, colours, names))


def _molecule(smiles: str, colours: Float[np.ndarray, "node 3"], numbered: bool) -> str | None:
    """`None` where the SMILES does not give these nodes, as beside a graph with hydrogens."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.Draw import rdMolDraw2D

    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
        if molecule is None or molecule.GetNumAtoms() != len(colours):
            return None
        canvas = rdMolDraw2D.MolDraw2DSVG(*((480, 360) if numbered else (300, 220)))
        options = canvas.drawOptions()
        if numbered:  # Red and blue letters would read as shades.
            options.useBWAtomPalette()
        options.addAtomIndices, options.annotationFontScale = numbered, 0.7
        options.atomHighlightsAreCircles, options.highlightRadius = True, 0.45
        options.bondLineWidth, options.maxFontSize = 1.3, 18
        shaded = {i: tuple(rgb / 255) for i, rgb in enumerate(colours) if rgb.min() < 254}
        canvas.DrawMolecule(
            molecule, highlightAtoms=list(shaded), highlightAtomColors=shaded, highlightBonds=[]
        )
    canvas.FinishDrawing()
    return canvas.GetDrawingText()


def _graph(
    nodes: list[int],
    edges: Int[np.ndarray, "edge 2"],
    colours: Float[np.ndarray, "node 3"],
    names: Sequence[str] | None,
) -> str:
    import networkx

    graph = networkx.empty_graph(nodes)
    graph.add_edges_from(edges[np.isin(edges, nodes).all(axis=1)].tolist())
    # Separate components would otherwise be pushed so far apart that each shrinks to a dot.
    lengths = dict(networkx.shortest_path_length(graph))
    apart = 1 + max((max(row.values()) for row in lengths.values()), default=0)
    lengths = {a: {b: row.get(b, apart) for b in nodes} for a, row in lengths.items()}
    places = networkx.kamada_kawai_layout(graph, lengths) if len(nodes) > 1 else {}
    points = {n: (np.array([240, 180]) + [210, 160] * places.get(n, np.zeros(2))) for n in nodes}
    return render(
        "graph.svg",
        radius=min(13, 75 / max(1, len(nodes)) ** 0.5),
        lines=[np.append(points[a], points[b]).round(1) for a, b in graph.edges],
        nodes=[
            (*points[n].round(1), bytes(colours[n].astype(np.uint8)).hex(), _label(names, n))
            for n in nodes
        ],
    )


def _label(names: Sequence[str] | None, node: int) -> str:
    """XML has no way to write a control character."""
    name = "".join(filter(str.isprintable, names[node])) if names else ""
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
