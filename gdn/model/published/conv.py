"""The attention layer of GDN as published (Deng and Hooi, AAAI 2021)."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import glorot
from torch_geometric.utils import softmax

NEGATIVE_SLOPE = 0.2


class PaperConv(MessagePassing):
    """Graph attention whose scores also see each sensor's embedding v_i.

        g_i = v_i ‖ W x_i
        α_ij = softmax_j LeakyReLU(aᵀ[g_i ‖ g_j])
        z_i = Σ_j α_ij W x_j + b

    W is linear, so messages carry the short x_j and W is applied once, to their sum. All rows of
    a batch share one edge list, which must hold each sensor's edge to itself.

    Shapes: x is [sensors, batch, window], the embedding [sensors, dimensions] and edge_index
    [2, edges], sources first. z is [sensors, batch, heads × dimensions], or
    [sensors, batch, dimensions] when heads are averaged.
    """

    def __init__(self, window: int, dimensions: int, heads: int = 1, concat: bool = True) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.concat = concat
        self.weight = nn.Parameter(torch.empty(heads, window, dimensions))
        # The four parts of a; the first axis is (target, source).
        self.reading_attention = nn.Parameter(torch.empty(2, heads, dimensions))
        self.embedding_attention = nn.Parameter(torch.empty(2, heads, dimensions))
        self.bias = nn.Parameter(torch.empty(heads * dimensions if concat else dimensions))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self.weight)
        glorot(self.reading_attention)
        nn.init.zeros_(self.embedding_attention)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, edge_index: Tensor, embedding: Tensor) -> Tensor:
        alpha = self.attention(x, edge_index, embedding)
        mixed = self.propagate(edge_index, x=x, alpha=alpha)
        if self.concat:
            weight = torch.block_diag(*self.weight)
        else:
            weight = self.weight.flatten(0, 1) / len(self.weight)
        return nn.functional.linear(mixed.flatten(2), weight.T, self.bias)

    def attention(self, x: Tensor, edge_index: Tensor, embedding: Tensor) -> Tensor:
        """α, as [edges, batch, heads]."""
        per_reading = torch.einsum("hwd,ehd->ehw", self.weight, self.reading_attention)
        of_readings = torch.einsum("sbw,ehw->esbh", x, per_reading)
        of_embeddings = torch.einsum("sd,ehd->esh", embedding, self.embedding_attention)
        as_target, as_source = of_readings + of_embeddings.unsqueeze(2)
        source, target = edge_index
        scores = as_target.index_select(0, target) + as_source.index_select(0, source)
        return softmax(nn.functional.leaky_relu(scores, NEGATIVE_SLOPE), target, num_nodes=len(x))

    def message(self, x_j: Tensor, alpha: Tensor) -> Tensor:
        return alpha.unsqueeze(-1) * x_j.unsqueeze(-2)
