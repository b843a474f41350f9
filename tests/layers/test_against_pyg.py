import dataclasses
import inspect

import numpy as np
import pytest
from helpers import close, parameters, random_adjacency, tensor
from kinds import KINDS

import paddle_gcn as pg

torch = pytest.importorskip("torch", reason="PyG is not installed")
pytest.importorskip("torch_geometric", reason="PyG is not installed")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gcn", {}),
        ("cheb", {"order": 3}),
        ("sage", {}),
        ("sage", {"aggregate": "max"}),
        ("gat", {"heads": 2}),
        ("monet", {"kernels": 3}),
        ("gin", {}),
    ],
)
def test_the_same_weights_give_the_same_output_and_input_gradient(name, options, rng):
    from bench import ours, peer
    from torch_geometric.nn.aggr import MaxAggregation

    a = random_adjacency(rng, 12, directed=name != "cheb") * (1 - np.eye(12)) > 0
    graph = pg.Graph(a, positions=rng.random((12, 2)))
    x = rng.normal(size=(12, 5)).astype("f")
    layer = ours.LAYERS[name](graph, 5, 6, activation=None, **options)
    layer.bias.set_value(rng.normal(size=6).astype("f"))
    conv = peer.convert(name, parameters(layer))
    arguments = peer.graph_arguments(name, graph, "edges")
    if name == "gcn":  # Let PyG build Â by itself.
        conv.normalize = conv.add_self_loops = True
        arguments = peer.graph_arguments("sage", graph, "edges")
    if options.get("aggregate") == "max":
        conv.aggr_module = MaxAggregation()
    our_x = tensor(x, grad=True)
    their_x = torch.tensor(x, requires_grad=True)
    y = layer(our_x)
    theirs = conv(their_x, *arguments)
    y.sum().backward()
    theirs.sum().backward()
    close(y, theirs.detach(), 1e-5)
    close(our_x.grad, their_x.grad, 1e-5)


def pyg_twin(name, p):
    """PyG's layer with the parameters of ours."""
    from bench import peer_layers as peer
    from torch_geometric import nn

    if name == "gine":
        conv = nn.GINEConv(torch.nn.Linear(5, 1), edge_dim=2)
        conv.nn = peer.convert("gin", p).nn
        peer.linear(conv.lin, p["edge_input.weight"], np.zeros(5, "f"))
    elif name == "gated":  # PyG also gives the edge features to the values, and to both ends.
        conv = nn.ResGatedGraphConv(5, 6, edge_dim=2)
        (u, v, a, b) = p["weight"]
        c = p["edge_input.weight"]
        for module, parts in zip(("key", "query", "value"), ([a, c], [b, 0 * c], [v, 0 * c])):  # noqa: B905
            peer.linear(getattr(conv, f"lin_{module}"), np.vstack(parts), np.zeros(6, "f"))
        peer.linear(conv.lin_skip, u)
    elif name == "gin":  # PyG's GINConv takes no weights, so its weighted sum goes first.
        mlp = peer.convert("gin", p).nn
        summed = nn.SimpleConv(combine_root="sum")
        return lambda *arguments: mlp(summed(*arguments))
    else:
        conv = peer.convert(name, p)
        conv.normalize = conv.add_self_loops = True
    if name == "cheb":
        return lambda *arguments: conv(*arguments, lambda_max=2.0)
    return conv


def agree(ours, theirs, *inputs):
    """Both give the same output, and the same gradient of each input."""
    inputs = [np.float32(array) for array in inputs]
    mine = [tensor(array, grad=True) for array in inputs]
    peers = [torch.tensor(array, requires_grad=True) for array in inputs]
    y = ours(*mine)
    expected = theirs(*peers)
    direction = np.random.default_rng(1).normal(size=y.shape).astype("f")
    y.backward(tensor(direction))
    expected.backward(torch.tensor(direction))
    close(y, expected.detach(), 1e-5)
    for our_input, their_input in zip(mine, peers, strict=True):
        close(our_input.grad, their_input.grad, 1e-5)


def shuffled(rng, directed=True):
    """The graph, and the edges as they were given to it."""
    pairs = np.argwhere(random_adjacency(rng, 12, directed) * (1 - np.eye(12)))
    edges = rng.permutation(pairs).T.copy()
    return pg.Graph.from_edges(edges, 12), torch.tensor(edges)


@pytest.mark.parametrize("name", ["gcn", "cheb", "gin"])
def test_edge_weights_and_their_gradients_agree_in_any_edge_order(name, path, rng):
    graph, edges = shuffled(rng, directed=name != "cheb")
    layer = KINDS[name].layer(graph, 5, 6, activation=None)
    conv = pyg_twin(name, parameters(layer))
    owners = np.arange(graph.num_edges)
    if name == "cheb":  # Both directions of an edge share a weight.
        owners = np.unique(np.sort(graph.edges, axis=0), axis=1, return_inverse=True)[1].ravel()
    agree(
        lambda x, w: layer(x, edge_weights=w[tensor(owners)]),
        lambda x, w: conv(x, edges, w[owners]),
        rng.normal(size=(12, 5)),
        rng.uniform(0.2, 2, owners.max() + 1),
    )


@pytest.mark.parametrize("name", ["gine", "gated"])
def test_edge_features_and_their_gradients_agree_in_any_edge_order(name, path, rng):
    graph, edges = shuffled(rng)
    layer = KINDS[name].layer(graph, 5, 6, num_edge_features=2, activation=None)
    conv = pyg_twin(name, parameters(layer))
    agree(
        lambda x, e: layer(x, edge_features=e),
        lambda x, e: conv(x, edges, e),
        rng.normal(size=(12, 5)),
        rng.normal(size=(graph.num_edges, 2)),
    )


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_the_primitives_agree_in_any_edge_order(reduce, path, rng):
    from torch_geometric.utils import scatter, softmax

    graph, (sources, targets) = shuffled(rng)

    def ours(x, w):
        alpha = pg.edge_softmax(pg.gather(x, graph, "target") * w.unsqueeze(1), graph)
        return pg.aggregate(alpha * pg.gather(x, graph), graph, reduce) + pg.propagate(x, graph, w)

    def theirs(x, w):
        alpha = softmax(x[targets] * w[:, None], targets, num_nodes=12)
        reduced = scatter(alpha * x[sources], targets, dim_size=12, reduce=reduce)
        return reduced + scatter(w[:, None] * x[sources], targets, dim_size=12)

    agree(ours, theirs, rng.normal(size=(12, 5)), rng.normal(size=graph.num_edges))


@pytest.mark.parametrize("name", ["attention", "typed", "relative"])
def test_a_users_short_layer_gives_the_peers_output_and_gradients(name, rng):
    from bench import cases, ours, peer_layers

    case = dataclasses.replace(cases.CASES[name], widths=(12, 8), size=30)
    edges, types, signal, upstream = case.users_inputs()
    layer = ours.users_layer(case, edges, types)
    x = tensor(signal, grad=True)
    assert len(inspect.getsource(type(layer)).splitlines()) <= 15
    for parameter in layer.parameters():
        parameter.set_value(rng.normal(0, 0.3, parameter.shape).astype("f"))
    conv = peer_layers.convert_users(name, parameters(layer))
    their_x = torch.tensor(signal)
    more = {"attention": [edges], "typed": [edges, types]}.get(name, [])
    y = layer(x)
    their_y = conv(their_x.requires_grad_(), *map(torch.tensor, more))
    y.backward(tensor(upstream / 10))
    their_y.backward(torch.tensor(upstream / 10))
    close(y, their_y.detach(), 1e-5)
    close(x.grad, their_x.grad, 1e-5)
    slopes = peer_layers.convert_users(
        name, {n: p.grad.numpy() for n, p in layer.named_parameters()}
    )
    for own, theirs in zip(slopes.parameters(), conv.parameters(), strict=True):
        close(own.detach(), theirs.grad, 1e-5)
