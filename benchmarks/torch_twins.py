"""PyTorch twins of four models, from `torch.nn` and PyTorch Geometric, on whole batches.

Each has the layers, sizes and dropout of the gt_jax config that it is given.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GINEConv, GPSConv, global_add_pool, global_mean_pool
from torch_geometric.utils import to_dense_batch
from torch_side import DEVICE, TorchSide, rows_of

Plain = dict[str, Any]


class Embedding(nn.Module):
    def __init__(self, features: Plain, width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, width) for size in features["vocabulary"])

    def forward(self, values: Tensor) -> Tensor:
        first, *rest = (table(values[:, column]) for column, table in enumerate(self.tables))
        return sum(rest, first)


class GINStack(nn.Module):
    def __init__(self, schema: Plain, layers: int, width: int, dropout: float) -> None:
        super().__init__()

        def convolution() -> GINEConv:
            hidden = nn.Linear(width, 2 * width), nn.BatchNorm1d(2 * width), nn.ReLU()
            return GINEConv(nn.Sequential(*hidden, nn.Linear(2 * width, width)), train_eps=True)

        self.edges = nn.ModuleList(Embedding(schema["edges"], width) for _ in range(layers))
        self.convolutions = nn.ModuleList(convolution() for _ in range(layers))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers))
        self.dropout = nn.Dropout(dropout)

    def forward(self, nodes: Tensor, batch: Batch) -> Tensor:
        for edges, convolution, norm in zip(self.edges, self.convolutions, self.norms, strict=True):
            update = convolution(nodes, batch.edge_index, edges(batch.edge_attr))
            nodes = nodes + self.dropout(norm(update).relu())
        return nodes


class GIN(nn.Module):
    def __init__(self, config: Plain, schema: Plain) -> None:
        super().__init__()
        self.nodes = Embedding(schema["nodes"], config["width"])
        self.stack = GINStack(schema, config["layers"], config["width"], config["dropout"])
        self.head = nn.Linear(config["width"], 1)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(global_mean_pool(self.stack(self.nodes(batch.x), batch), batch.batch))


class GraphTrans(nn.Module):
    def __init__(self, config: Plain, schema: Plain) -> None:
        super().__init__()
        width = config["width"]
        self.nodes = Embedding(schema["nodes"], width)
        self.stack = GINStack(schema, config["gnn_layers"], width, config["gnn_dropout"])
        self.projection, self.norm = nn.Linear(2 * width, width), nn.LayerNorm(width)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        layer = nn.TransformerEncoderLayer(
            width, config["heads"], 2 * width, config["dropout"], batch_first=True
        )
        self.transformer = nn.TransformerEncoder(layer, config["layers"], nn.LayerNorm(width))
        self.head = nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        nodes = self.nodes(batch.x)
        nodes = self.projection(torch.cat([nodes, self.stack(nodes, batch)], dim=1))
        dense, mask = to_dense_batch(nodes, batch.batch)
        rows = self.norm(torch.cat([self.token.expand(len(dense), 1, -1), dense], dim=1))
        padding = functional.pad(~mask, (1, 0))
        return self.head(self.transformer(rows, src_key_padding_mask=padding)[:, 0])


class LapTransformer(nn.Module):
    def __init__(self, config: Plain, schema: Plain) -> None:
        super().__init__()
        width, heads, layers = config["width"], config["heads"], range(config["layers"])
        self.nodes = Embedding(schema["nodes"], width)
        self.positions = nn.Linear(config["eigenvectors"], width)
        self.biases = nn.ModuleList(nn.Embedding(config["max_distance"] + 1, heads) for _ in layers)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, config["dropout"], "gelu", batch_first=True
            )
            for _ in layers
        )
        for layer in self.layers:  # Ours drops out the two residual branches alone.
            layer.self_attn.dropout, layer.dropout.p = config["attention_dropout"], 0.0
        self.head = nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        signs = torch.randn(batch.num_graphs, batch.vectors.shape[1], device=DEVICE).sign()
        nodes = self.nodes(batch.x) + self.positions(batch.vectors * signs[batch.batch])
        rows, mask = to_dense_batch(nodes, batch.batch)
        padding = torch.where(mask, 0.0, -torch.inf)[:, None, None]
        for table, layer in zip(self.biases, self.layers, strict=True):
            bias = table(batch.distances).permute(0, 3, 1, 2) + padding
            rows = functional.gelu(layer(rows, src_mask=bias.flatten(0, 1)))
        return self.head(global_mean_pool(rows[mask], batch.batch))


class GPS(nn.Module):
    def __init__(self, config: Plain, schema: Plain) -> None:
        super().__init__()
        width, steps = config["width"], config["walk_steps"]

        def layer() -> GPSConv:
            local = GINEConv(
                nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            )
            attention = {"dropout": config["attention_dropout"]}
            return GPSConv(width, local, config["heads"], config["dropout"], attn_kwargs=attention)

        self.nodes = Embedding(schema["nodes"], width - config["walk_width"])
        self.edges = Embedding(schema["edges"], width)
        self.walks = nn.Sequential(nn.BatchNorm1d(steps), nn.Linear(steps, config["walk_width"]))
        self.layers = nn.ModuleList(layer() for _ in range(config["layers"]))
        hidden = (
            nn.Linear(width, width // 2),
            nn.ReLU(),
            nn.Linear(width // 2, width // 4),
            nn.ReLU(),
        )
        self.head = nn.Sequential(*hidden, nn.Linear(width // 4, 1))

    def forward(self, batch: Batch) -> Tensor:
        nodes = torch.cat([self.nodes(batch.x), self.walks(batch.vectors)], dim=1)
        edges = self.edges(batch.edge_attr)
        for layer in self.layers:
            nodes = layer(nodes, batch.edge_index, batch.batch, edge_attr=edges)
        return self.head(global_add_pool(nodes, batch.batch))


TWINS = {"gin": GIN, "graphtrans": GraphTrans, "lap-transformer": LapTransformer, "gps": GPS}


class TwinSide(TorchSide):
    def __init__(self, work: Plain) -> None:
        super().__init__(work, TWINS[work["model"]["name"]](work["model"], work["schema"]))
        encodings, sizes = dict(work["encodings"]), work["graphs"]["n_node"].astype(int)
        self.graphs = [
            Data(*(torch.tensor(row[key]) for key in ("node_feat", "edge_index", "edge_attr")))
            for row in rows_of(work)
        ]
        self.distances = []
        if "Distances" in encodings:
            capped = np.minimum(encodings.pop("Distances"), work["model"]["max_distance"]).astype(
                int
            )
            parts = zip(np.split(capped, np.cumsum(sizes**2)[:-1]), sizes, strict=True)
            self.distances = [torch.tensor(part).view(size, size) for part, size in parts]
        for vectors in encodings.values():
            for graph, own in zip(
                self.graphs, np.split(vectors, np.cumsum(sizes)[:-1]), strict=True
            ):
                graph.vectors = torch.tensor(own)

    def collate(self, ids: Sequence[int]) -> tuple[Batch, Tensor]:
        batch = Batch.from_data_list([self.graphs[index] for index in ids])
        if self.distances:
            nested = torch.nested.nested_tensor([self.distances[index] for index in ids])
            batch.distances = nested.to_padded_tensor(0)
        return batch.to(DEVICE), torch.tensor(self.work["labels"][ids]).float().to(DEVICE)

    def outputs(self, batch: Batch) -> Tensor:
        return self.model(batch)
