import numpy as np
import pytest
from helpers import close, parameters, random_adjacency, tensor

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
    graph, x = pg.Graph(a, positions=rng.random((12, 2))), rng.normal(size=(12, 5)).astype("f")
    layer = ours.LAYERS[name](graph, 5, 6, activation=None, **options)
    layer.bias.set_value(rng.normal(size=6).astype("f"))
    conv = peer.convert(name, parameters(layer))
    arguments = peer.graph_arguments(name, graph, "edges")
    if name == "gcn":  # Let PyG build Â by itself.
        conv.normalize = conv.add_self_loops = True
        arguments = peer.graph_arguments("sage", graph, "edges")
    if options.get("aggregate") == "max":
        conv.aggr_module = MaxAggregation()
    our_x, their_x = tensor(x, grad=True), torch.tensor(x, requires_grad=True)
    y, theirs = layer(our_x), conv(their_x, *arguments)
    y.sum().backward()
    theirs.sum().backward()
    close(y, theirs.detach(), 1e-5)
    close(our_x.grad, their_x.grad, 1e-5)
