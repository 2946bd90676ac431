"""The default network's layer as a PyG operator. `gdn.model.attention` is its fast form."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax, to_dense_batch

from gdn.errors import InputError
from gdn.model.attention import NEGATIVE_SLOPE
from gdn.model.features import PEER, VIEWS, WIDTHS
from gdn.model.network import AttentionNetwork

if TYPE_CHECKING:
    from gdn.detector import Detector


class SensorConv(MessagePassing):
    r"""Estimates each sensor i from its neighbours j by attention over per-edge messages::

        e_ij = LeakyReLU(v_iᵀ v_j + c_ij + a_ijᵀ [x_k for each neighbour k of i])
        α_ij = softmax_j e_ij
        y_i  = Σ_j α_ij (w_ijᵀ f_j + b_ij)

    f_j are the features of j, x_j the latest reading among them that the edge may see, and v_j its
    embedding. The heads' estimates are averaged. The graph is bipartite: source j is sensor j as
    its neighbours read it, and source ``sensors + j`` is that sensor as it reads itself.

    Parameters
    ----------
    edge_index : [2, edges], sources first, sorted by target
    latest : [edges], the place of x_j among the features
    sensors, features, dimensions, heads : int

    Examples
    --------
    >>> from gdn import Detector, data, read_table
    >>> history = read_table(data.HISTORY)
    >>> detector = Detector().fit(history)
    >>> conv = SensorConv.from_detector(detector)
    >>> conv(detector.node_features(history[:100])).shape
    torch.Size([27, 100])
    """

    edge_index: Tensor
    latest: Tensor

    def __init__(
        self,
        edge_index: Tensor,
        latest: Tensor,
        sensors: int,
        features: int,
        dimensions: int,
        heads: int = 1,
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.register_buffer("edge_index", edge_index)
        self.register_buffer("latest", latest)
        edges, degree = len(latest), int(edge_index[1].bincount(minlength=1).max())
        self.embedding = nn.Parameter(torch.randn(sensors, dimensions) / dimensions**0.5)  # v
        self.prior = nn.Parameter(torch.zeros(edges, heads, 1))  # c
        self.query = nn.Parameter(torch.zeros(edges, heads, degree))  # a
        self.weight = nn.Parameter(torch.zeros(edges, heads, features))  # w
        self.bias = nn.Parameter(torch.zeros(edges, heads, 1))  # b

    def forward(self, f: Tensor) -> Tensor:
        """Features [2 × sensors, features, rows] to standardised estimates [sensors, rows]."""
        size = len(f), len(self.embedding)
        estimates = self.propagate(self.edge_index, f=(f, None), alpha=self.attention(f), size=size)
        return estimates.mean(dim=1)

    def attention(self, f: Tensor) -> Tensor:
        """α, as [edges, heads, rows]."""
        (source, target), sensors = self.edge_index, len(self.embedding)
        v_i, v_j = self.embedding[target], self.embedding[source % sensors]
        x, _ = to_dense_batch(f[source, self.latest], target, batch_size=sensors)
        e = (v_i * v_j).sum(dim=1).view(-1, 1, 1) + self.prior + self.query @ x[target]
        return softmax(nn.functional.leaky_relu(e, NEGATIVE_SLOPE), target, num_nodes=sensors)

    def message(self, f_j: Tensor, alpha: Tensor) -> Tensor:
        return alpha * (self.weight @ f_j + self.bias)

    @classmethod
    def from_detector(cls, detector: "Detector", view: str = "peer") -> "SensorConv":
        """The layer with which a fitted detector makes its "peer" or "forecast" estimates."""
        network = detector.model_.network
        if not isinstance(network, AttentionNetwork) or view not in VIEWS[:2]:
            raise InputError("SensorConv is the peer or forecast view of the default network")
        fast, v = getattr(network, view), network.embedding
        sensors, present = len(v), fast.visible.any(dim=-1)
        target, slot = present.nonzero().T
        source = fast.sources[present]
        conv = cls(
            torch.stack([source + sensors * (slot == 0), target]),
            (~fast.visible[present][:, 0]).long(),
            sensors,
            WIDTHS[PEER],
            v.shape[1],
            fast.logit.shape[2],
        )
        logit, message = fast.logit[present], fast.message[present]
        # The fast form keeps a place for each empty slot, and adds v_iᵀ v_j to c_ij beforehand.
        filled = (
            (~present).to(torch.int8).argsort(dim=1, stable=True)[target, : conv.query.shape[2]]
        )
        weights = {
            "embedding": v,
            "prior": logit[..., -1:] - (v[target] * v[source]).sum(dim=1).view(-1, 1, 1),
            "query": logit.take_along_dim(filled.unsqueeze(1), dim=2),
            "weight": nn.functional.pad(
                message[..., :-1], (0, WIDTHS[PEER] + 1 - message.shape[2])
            ),
            "bias": message[..., -1:],
        }
        conv.to(v.device).load_state_dict(conv.state_dict() | weights)
        return conv
