"""The fast attention layer against a plain PyG twin on the same weights."""

import pytest
import torch
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from gdn.model.attention import NEGATIVE_SLOPE, PairAttention
from gdn.model.features import FEATURES, FORECAST, MEMORY, PEER, feature_table, visible_features

SOURCES = torch.tensor([[0, 1, 2, 3], [1, 4, 0, -1], [2, 3, -1, -1], [3, 0, 4, 2], [4, 2, 1, 0]])


class Twin(MessagePassing):
    """The docstring's equations, edge by edge, for one row."""

    def __init__(self, layer):
        super().__init__(aggr="sum", node_dim=0)
        self.layer = layer

    def forward(self, features, embedding):
        layer = self.layer
        unit, slot = layer.visible.any(dim=-1).nonzero().T
        source, visible = layer.sources[unit, slot], layer.visible[unit, slot]
        latest = torch.where(visible[:, 0], features[source, 0], features[source, 1])
        query = layer.query[..., -1].index_add(
            0, unit, layer.query[unit, :, :, slot] * latest[:, None, None]
        )
        return self.propagate(
            torch.stack([source, layer.targets[unit]]),
            f=features,
            v=embedding,
            query=query[unit],
            salience=layer.salience[unit] * latest[:, None],
            weight=layer.message[unit, :, slot],
            visible=visible,
        )

    def message(self, f_j, v_i, v_j, query, salience, weight, visible, index):
        scores = (v_j[:, None] * (query + v_i[:, None])).sum(dim=-1) + salience
        self.alpha = softmax(torch.nn.functional.leaky_relu(scores, NEGATIVE_SLOPE), index)
        messages = (weight[..., :-1] * (f_j * visible)[:, None]).sum(dim=-1) + weight[..., -1]
        return (self.alpha * messages).mean(dim=1, keepdim=True)


def random_layer(view, heads=1, concat=True):
    torch.manual_seed(0)
    visible = visible_features(SOURCES, torch.tensor([False, True, False, False, False]))[view]
    layer = PairAttention(
        torch.arange(5), SOURCES, visible, dimensions=6, heads=heads, concat=concat
    )
    for weight in layer.requires_grad_(False).parameters():
        weight.normal_(std=0.5)
    return layer, torch.randn(5, 6), torch.randn(5, MEMORY + 7)


@pytest.mark.parametrize("view", [PEER, FORECAST])
@pytest.mark.parametrize(("heads", "concat"), [(1, True), (3, True), (3, False)])
def test_fast_form_equals_message_passing(view, heads, concat):
    layer, embedding, series = random_layer(view, heads, concat)
    table, twin = feature_table(series), Twin(layer)
    estimates, alpha = layer(table, embedding), layer.fold(embedding).attention(table)
    for row in range(7):
        features = table[:-1, row].view(FEATURES, 5).T
        torch.testing.assert_close(estimates[:, row], twin(features, embedding)[:, 0])
        edges = alpha[..., row].transpose(1, 2)[layer.visible.any(dim=-1)]
        torch.testing.assert_close(edges, twin.alpha)


def test_features_are_the_reading_two_lags_and_a_mean():
    table = feature_table(torch.arange(10.0)[None])
    assert table.T.tolist() == [[8, 7, 6, 3.5, 1], [9, 8, 7, 4.5, 1]]


def test_peer_view_never_reads_its_target():
    layer, embedding, series = random_layer(PEER)
    changed = series.clone()
    changed[0] += 5
    before, after = (layer(feature_table(each), embedding) for each in (series, changed))
    assert torch.equal(before[0], after[0])
    assert not torch.equal(before[1], after[1])


def test_forecast_view_reads_the_present_of_inputs_only():
    layer, embedding, series = random_layer(FORECAST)
    before = layer(feature_table(series), embedding)
    series[[0, 2, 3, 4], -1] += 5
    assert torch.equal(before, layer(feature_table(series), embedding))
    series[1, -1] += 5
    assert before[0, -1] != layer(feature_table(series), embedding)[0, -1]
