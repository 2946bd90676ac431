"""GDN as published (Deng and Hooi, AAAI 2021), also with PyG's own layers, and its training."""

import copy
import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from gdn.errors import InputError
from gdn.model.published.conv import PaperConv

Layer = Literal["paper", "gat", "gatv2", "gcn"]

BATCH = 32
DROPOUT = 0.2
LEARNING_RATE = 0.001


class GDN(nn.Module):
    """Forecasts each sensor's next reading from the last `window` readings of its neighbours.

    A sensor listens to itself and to the `neighbours` others whose embeddings are nearest by
    cosine similarity. `allowed` and `required` are [target, source] masks; a required edge is
    always taken, and counts towards `neighbours`. "gcn" has no attention, and so one head.
    """

    allowed: Tensor
    required: Tensor

    def __init__(
        self,
        sensors: int,
        *,
        layer: Layer,
        window: int = 5,
        dimensions: int = 64,
        neighbours: int,
        heads: int = 1,
        concat: bool = True,
        allowed: Tensor | None = None,
        required: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.layer, self.heads, self.concat = layer, heads, concat
        self.window, self.neighbours = window, min(neighbours, sensors - 1)
        self.copies = heads if concat and layer != "gcn" else 1
        others = ~torch.eye(sensors, dtype=torch.bool)
        self.register_buffer("allowed", others & (True if allowed is None else allowed.cpu()))
        self.register_buffer("required", others & (False if required is None else required.cpu()))

        width = self.copies * dimensions
        with torch.random.fork_rng(devices=[]):
            self.embedding = nn.Parameter(torch.empty(sensors, dimensions))
            self.conv = _make_layer(layer, window, dimensions, heads, concat)
            self.conv_norm = nn.BatchNorm1d(width)
            self.output_norm = nn.BatchNorm1d(width)
            self.output = nn.Linear(width, 1)
        self.initialise(seed=0)

    def initialise(self, seed: int) -> None:
        """Draw new weights, the same on every device, leaving torch's random state as it was."""
        device = self.embedding.device
        self.cpu()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            nn.init.kaiming_uniform_(self.embedding, a=math.sqrt(5))
            for part in (self.conv, self.conv_norm, self.output_norm, self.output):
                part.reset_parameters()
        self.to(device)

    def graph(self) -> Tensor:
        """Each target's sources as [sensors, k]: itself, then the others, then -1 as padding."""
        direction = nn.functional.normalize(self.embedding.detach(), dim=1)
        similarity = (direction @ direction.T).masked_fill(~self.allowed, -math.inf)
        wanted = self.required.sum(dim=1, keepdim=True).clamp(min=self.neighbours)
        nearest, sources = similarity.masked_fill(self.required, math.inf).topk(int(wanted.max()))
        place = torch.arange(sources.shape[1], device=sources.device)
        sources = sources.masked_fill(nearest.isneginf() | (place >= wanted), -1)
        itself = torch.arange(len(sources), device=sources.device)
        return torch.column_stack([itself, sources])

    def forward(self, windows: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """[batch, sensors, window] to [batch, sensors]; in training, `generator` drives dropout."""
        x, edges = windows.transpose(0, 1).contiguous(), _edge_list(self.graph())
        sensors, batch, _ = x.shape
        if isinstance(self.conv, PaperConv):
            z = self.conv(x, edges, self.embedding).flatten(0, 1)
        else:
            z = self.conv(x.flatten(0, 1), _repeat_edges(edges, batch))
        z = self.conv_norm(z).relu().unflatten(0, (sensors, batch))
        z = z * self.embedding.repeat(1, self.copies).unsqueeze(1)
        z = self.output_norm(z.flatten(0, 1)).relu()
        if self.training:
            kept = torch.rand(z.shape, generator=generator, device=z.device).ge_(DROPOUT)
            z = z * kept.div_(1 - DROPOUT)
        return self.output(z).view(sensors, batch).T

    def attention(self, windows: Tensor) -> Tensor:
        """The weights of `graph`'s edges as [batch, sensors, k, heads], 0 on padding."""
        graph = self.graph()
        x, edges = windows.transpose(0, 1).contiguous(), _edge_list(graph)
        sensors, batch, _ = x.shape
        if isinstance(self.conv, PaperConv):
            alpha = self.conv.attention(x, edges, self.embedding)
        elif isinstance(self.conv, GCNConv):
            _, fixed = gcn_norm(edges, num_nodes=sensors, add_self_loops=False, dtype=x.dtype)
            alpha = fixed.view(-1, 1, 1).expand(-1, batch, 1)
        else:
            repeated = _repeat_edges(edges, batch)
            _, (_, alpha) = self.conv(x.flatten(0, 1), repeated, return_attention_weights=True)
            alpha = alpha.unflatten(0, (edges.shape[1], batch))
        weights = alpha.new_zeros(*graph.shape, *alpha.shape[1:])
        weights[graph >= 0] = alpha
        return weights.permute(2, 0, 1, 3)


@torch.enable_grad()
def train_gdn(
    network: GDN,
    series: Tensor,
    train_rows: Tensor,
    held_out_rows: Tensor,
    *,
    epochs: int,
    patience: int | None,
    generator: torch.Generator,
    on_epoch: Callable[[float], None],
) -> None:
    """Train from new weights, and leave the network in evaluation mode with its best ones.

    `series` is [sensors, rows], scaled to 0..1. The rows are those to forecast; each must have a
    whole window before it. Training stops after `patience` epochs without a better held-out
    loss, or when that loss is no longer finite. `on_epoch` gets each epoch's held-out loss.
    """
    seed = int(torch.randint(2**62, (), generator=generator, device=generator.device))
    network.initialise(seed)
    noise = torch.Generator(series.device).manual_seed(seed + 1)
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE, fused=True)
    spans = series.unfold(1, network.window + 1, 1).transpose(0, 1)

    def squared_error(rows: Tensor) -> Tensor:
        batch = spans[rows - network.window]
        return nn.functional.mse_loss(network(batch[..., :-1], noise), batch[..., -1])

    best_loss, best_epoch, best_state = math.inf, 0, None
    for epoch in range(epochs):
        network.train()
        order = torch.randperm(len(train_rows), generator=noise, device=noise.device)
        for rows in train_rows.to(order.device)[order].split(BATCH):
            optimiser.zero_grad()
            squared_error(rows).backward()
            optimiser.step()

        network.eval()
        with torch.no_grad():
            total = sum(squared_error(rows) * len(rows) for rows in held_out_rows.split(BATCH))
        loss = float(total) / len(held_out_rows)
        on_epoch(loss)
        if loss < best_loss:
            best_loss, best_epoch, best_state = loss, epoch, copy.deepcopy(network.state_dict())
        elif not math.isfinite(loss) or (patience is not None and epoch - best_epoch >= patience):
            break

    if best_state is None:
        raise InputError("training never reached a finite loss; check the history for wild values")
    network.load_state_dict(best_state)


def _make_layer(
    layer: Layer, window: int, dimensions: int, heads: int, concat: bool
) -> MessagePassing:
    if layer == "paper":
        return PaperConv(window, dimensions, heads, concat)
    if layer == "gcn":
        return GCNConv(window, dimensions, add_self_loops=False)
    attending = {"gat": GATConv, "gatv2": GATv2Conv}[layer]
    return attending(window, dimensions, heads, concat, add_self_loops=False)


def _edge_list(graph: Tensor) -> Tensor:
    """[2, edges], sources first, in the order of `graph`'s entries."""
    present = graph >= 0
    return torch.stack([graph[present], graph[:, :1].expand_as(graph)[present]])


def _repeat_edges(edges: Tensor, batch: int) -> Tensor:
    """A copy of the graph for each row, as PyG's layers need; node = sensor × batch + row."""
    return (edges.unsqueeze(2) * batch + torch.arange(batch, device=edges.device)).flatten(1)
