import pytest
import safetensors.torch
import torch

from gdn import InputError
from gdn.model.published.conv import PaperConv
from gdn.model.published.module import GDN, train_gdn

LAYERS = ["paper", "gat", "gatv2", "gcn"]


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape)))


def small(layer="paper", **options):
    return GDN(6, layer=layer, **{"dimensions": 8, "neighbours": 2} | options).eval()


def waves(rows=400):
    return 0.5 + 0.5 * torch.sin(torch.arange(rows) / 6 + torch.arange(6).unsqueeze(1))


def train(network, series, seed=0, epochs=2, patience=None):
    losses = []
    train_gdn(
        network,
        series,
        torch.arange(5, 300),
        torch.arange(300, 400),
        epochs=epochs,
        patience=patience,
        generator=torch.Generator().manual_seed(seed),
        on_epoch=losses.append,
    )
    return losses


def held_out_loss(network, series):
    windows = torch.stack([series[:, row - 5 : row] for row in range(300, 400)])
    return (network(windows) - series[:, 300:].T).square().mean().item()


@pytest.mark.parametrize("concat", [True, False])
def test_the_layer_equals_the_papers_equations_in_plain_loops(concat):
    conv = PaperConv(window=3, dimensions=4, heads=2, concat=concat).requires_grad_(False)
    for parameter in conv.parameters():
        parameter.copy_(random(*parameter.shape) - 0.5)
    conv.embedding_attention.mul_(-2)
    x, v, sources = random(3, 5, 3), random(3, 4), [[0, 2], [1], [2, 0, 1]]
    edges = torch.tensor([(j, i) for i in range(3) for j in sources[i]]).T

    def head(row, i, h):
        wx = x[:, row] @ conv.weight[h]
        g = torch.cat([v, wx], dim=1)
        a = torch.cat([conv.embedding_attention[:, h], conv.reading_attention[:, h]], 1).flatten()
        e = torch.stack([a @ torch.cat([g[i], g[j]]) for j in sources[i]])
        return torch.nn.functional.leaky_relu(e, 0.2).softmax(0) @ wx[sources[i]]

    z = conv(x, edges, v)
    for row in range(5):
        for i in range(3):
            heads = torch.stack([head(row, i, h) for h in range(2)])
            expected = (heads.flatten() if concat else heads.mean(0)) + conv.bias
            torch.testing.assert_close(z[i, row], expected)


def test_the_graph_holds_each_sensor_then_its_nearest_embeddings():
    network = GDN(4, layer="paper", dimensions=2, neighbours=2)
    network.embedding.data = torch.tensor([[1.0, 0], [0, 9], [5, 1], [-1, 0.1]])
    assert network.graph().tolist() == [[0, 2, 1], [1, 2, 3], [2, 0, 1], [3, 1, 2]]


@pytest.mark.parametrize(("neighbours", "k"), [(0, 1), (50, 6)])
def test_the_number_of_neighbours_may_be_zero_or_too_many(neighbours, k):
    assert small(neighbours=neighbours).attention(random(3, 6, 5)).shape == (3, 6, k, 1)


def constrained(layer, **options):
    allowed, required = torch.ones(6, 6, dtype=bool), torch.zeros(6, 6, dtype=bool)
    allowed[0] = torch.arange(6) == 4
    required[1, 2:5] = required[2, 5] = True
    return small(layer, allowed=allowed, required=required, **options)


def test_forbidden_edges_are_padded_and_required_edges_taken():
    graph = constrained("paper").graph().tolist()
    assert graph[0] == [0, 4, -1, -1]
    assert sorted(graph[1]) == [1, 2, 3, 4]
    assert (graph[2][:2], graph[2][3]) == ([2, 5], -1)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_forecast_depends_on_its_own_row_and_sources_only(layer):
    network, windows = constrained(layer, heads=2), random(3, 6, 5).requires_grad_()
    network(windows)[1, 0].backward()
    assert windows.grad.abs().sum(2).nonzero().tolist() == [[1, 0], [1, 4]]


@pytest.mark.parametrize("layer", LAYERS[:3])
@pytest.mark.parametrize("concat", [True, False])
def test_attention_is_aligned_with_the_graph_and_sums_to_one(layer, concat):
    network, windows = constrained(layer, heads=3, concat=concat), random(4, 6, 5)
    attention = network.attention(windows)
    assert network(windows).shape == (4, 6)
    assert torch.equal(attention > 0, (network.graph() >= 0)[..., None].expand(4, 6, 4, 3))
    torch.testing.assert_close(attention.sum(2), torch.ones(4, 6, 3))
    torch.testing.assert_close(attention[2:3], network.attention(windows[2:3]))


def test_gcn_reports_its_fixed_weights():
    attention = constrained("gcn").attention(random(4, 6, 5))
    torch.testing.assert_close(attention[3, 0, :, 0], torch.tensor([1 / 2, 6**-0.5, 0, 0]))


@pytest.mark.parametrize("layer", LAYERS)
def test_training_learns_to_forecast_and_the_state_survives_safetensors(layer):
    network, restored = constrained(layer, dimensions=32), small(layer, dimensions=32)
    losses = train(network, waves(), epochs=15)
    assert min(losses) < waves().var() / 2
    restored.load_state_dict(safetensors.torch.load(safetensors.torch.save(network.state_dict())))
    assert held_out_loss(restored, waves()) == pytest.approx(min(losses), rel=1e-4)


def test_patience_stops_training_and_keeps_the_best_weights():
    network, series = small(), waves()
    series[:, 300:] = 0
    losses = train(network, series, epochs=60, patience=2)
    assert losses.index(min(losses)) == len(losses) - 3
    assert held_out_loss(network, series) == pytest.approx(min(losses), rel=1e-4)


def test_the_generator_alone_decides_the_result():
    before = torch.get_rng_state()
    first = train(small(), waves())
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(3)
    assert train(small(), waves()) == first != train(small(), waves(), seed=1)


def test_a_loss_that_is_never_finite_is_an_error():
    series = waves()
    series[0, 50] = torch.inf
    with pytest.raises(InputError, match="finite loss"):
        train(small(), series)
