"""A user's network that takes its graphs as tensors: loaded, trained, traced and exported."""

import functools
import importlib.util
from pathlib import Path

import numpy as np
import paddle
import pytest
from helpers import close, python, tensor
from kinds import KINDS
from paddle.static import InputSpec

import paddle_gcn as pg
from paddle_gcn.runs import engines

TRACEABLE = {name: kind for name, kind in KINDS.items() if name != "spectral"}
SPECS = [
    InputSpec([None, 3], "float32", "x"),
    InputSpec([2, None], "int64", "edges"),
    InputSpec([None], "int64", "graph_ids"),
    InputSpec([None], "float32", "weights"),
    InputSpec([None, 2], "float32", "positions"),
    InputSpec([None, 2], "float32", "features"),
]


class Network(paddle.nn.Layer):
    def __init__(self, kinds):
        super().__init__()
        self.layers = paddle.nn.LayerList([kind.build(None) for kind in kinds])

    def forward(self, x, edges, graph_ids, weights, positions, features):
        graph = pg.Graph.from_tensors(
            edges, graph_ids, weights=weights, positions=positions, edge_features=features
        )
        messages = pg.gather(x, graph) * pg.edge_softmax(pg.gather(x, graph, "target"), graph)
        parts = [layer(x, graph=graph) for layer in self.layers]
        parts += [pg.aggregate(messages, graph, "mean"), pg.aggregate(messages, graph, "max")]
        h = paddle.concat([*parts, pg.propagate(x, graph)], axis=1)
        pooled = [pg.readout(h, graph, "sum"), pg.readout(h, graph, "mean")]
        pooled.append(pg.readout(h, graph, "max"))
        return paddle.concat(pooled, axis=1) + pg.laplacian_regularizer(x, graph) / 100


def samples(rng, *sizes):
    graphs = [KINDS["cheb"].graph(rng, nodes) for nodes in sizes]
    return [(rng.normal(size=(graph.num_nodes, 3)).astype("f"), graph) for graph in graphs]


def batches(rng):
    """Other sizes, no edges, and then edges that are repeated or of weight 0."""
    every = functools.partial(pg.collate, fields=["weights", "positions", "edge_features"])
    x, edges, ids, weights, positions, features = whole = every(samples(rng, 9, 1, 14, 5))
    twice = np.r_[: len(weights), : len(weights)]
    silenced = (weights * (edges.min(axis=0) != 0))[twice]
    return [
        whole,
        every(samples(rng, 6)),
        (x, edges[:, :0], ids, weights[:0], positions, features[:0]),
        (x, edges[:, twice].copy(), ids, silenced, positions, features[twice]),
    ]


OUTSIDER = """
import sys, numpy as np
from paddle.inference import Config, create_predictor

def paddle_output(inputs):
    predictor = create_predictor(Config("model.json", "model.pdiparams"))
    for name, array in inputs.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

def onnx_output(inputs):
    import onnxruntime
    return onnxruntime.InferenceSession("model.onnx").run(None, inputs)[0]

output = globals()[f"{sys.argv[1]}_output"]
np.savez("out", *(output(dict(np.load(file))) for file in sys.argv[2:]))
assert "paddle_gcn" not in sys.modules
"""


def check_export_on_any_graph(network, format, rng):
    """Export the network, run it on `batches` without the library, and compare the outputs."""
    if format == "onnx" and not importlib.util.find_spec("paddle2onnx"):
        pytest.skip("paddle2onnx is not installed")
    network.eval()
    inputs = batches(rng)
    live = [network(*map(tensor, batch)) for batch in inputs]
    paddle.jit.save(network, "model", SPECS)
    if format == "onnx":
        engines.convert("model")
    for number, batch in enumerate(inputs):
        np.savez(f"in{number}", **{s.name: array for s, array in zip(SPECS, batch, strict=True)})
    python("-c", OUTSIDER, format, *sorted(Path().glob("in*.npz")))
    with np.load("out.npz") as exported:
        for output, expected in zip(exported.values(), live, strict=True):
            close(output, expected, 1e-4)


@pytest.mark.parametrize("format", ["paddle", "onnx"])
def test_an_export_takes_any_graph(format, rng):
    check_export_on_any_graph(Network(TRACEABLE.values()), format, rng)


@pytest.mark.parametrize("full_graph", [True, False])
def test_to_static_trains_as_eager_mode_does(full_graph, rng):
    network = Network([KINDS[name] for name in ("gcn", "gat", "sage-max", "monet", "gated")])
    inputs = [list(map(tensor, batch)) for batch in batches(rng)]
    expected = []
    for batch in inputs:
        y = network(*batch)
        expected.append([y, *paddle.grad(y.sum(), [layer.weight for layer in network.layers])])
    specs = SPECS if full_graph else None
    compiled = paddle.jit.to_static(network, specs, full_graph=full_graph)
    for batch, (y, *gradients) in zip(inputs, expected, strict=True):
        network.clear_gradients()
        (output := compiled(*batch)).sum().backward()
        close(output, y, 1e-4)
        for layer, gradient in zip(network.layers, gradients, strict=True):
            close(layer.weight.grad, gradient, 1e-4)


class Learned(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.graph = pg.grid_graph(2, 3)
        self.layer = pg.GCNLayer(None, 3, 4, activation="tanh")
        self.weights = self.create_parameter([14])
        self.matrix = self.create_parameter([6, 6])

    def forward(self, x):
        y = self.layer(x, graph=self.graph) + self.layer(x, graph=self.matrix)
        return y + self.layer(x, graph=self.graph, edge_weights=self.weights.exp())


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_graph_in_the_call_and_learned_edges_are_traced_with_leading_axes(full_graph):
    network = Learned()
    x = paddle.rand([2, 5, 6, 3])
    y = network(x)
    expected = paddle.grad(y.sum(), network.parameters())
    specs = [InputSpec([None, None, 6, 3])] if full_graph else None
    (output := paddle.jit.to_static(network, specs, full_graph=full_graph)(x)).sum().backward()
    close(output, y, 1e-5)
    for parameter, gradient in zip(network.parameters(), expected, strict=True):
        close(parameter.grad, gradient, 1e-4)


@pytest.mark.parametrize(
    "use",
    [
        lambda: pg.SpectralLayer(None, 3, 4, num_eigenvectors=2),
        lambda: pg.TopKPool(None, 3),
        lambda: lambda x, graph: graph.fourier_basis(),
    ],
)
def test_what_cannot_be_traced_says_so(use):
    apply = use()

    def forward(x, edges, graph_ids):
        return apply(x, pg.Graph.from_tensors(edges, graph_ids))

    with pytest.raises((ValueError, AttributeError), match="cannot be traced"):
        paddle.jit.save(paddle.jit.to_static(forward, SPECS[:3], full_graph=True), "model")


class Rings(paddle.io.Dataset):
    """Rings and chains, and a few graphs without edges."""

    def __len__(self):
        return 24

    def __getitem__(self, index):
        nodes = np.arange(1 if index < 4 else 3 + index % 5)
        edges = np.array([nodes, np.roll(nodes, 1)])[:, 1 - index % 2 * (index > 3) :]
        graph = pg.Graph.from_edges(edges, len(nodes)).symmetrized()
        return np.ones((len(nodes), 1), "float32"), graph, index % 2 * (index > 3)


class Classifier(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.layer = pg.GINLayer(None, 1, 16)
        self.head = paddle.nn.Linear(32, 2)

    def forward(self, x, edges, graph_ids):
        graph = pg.Graph.from_tensors(edges, graph_ids)
        h = self.layer(x, graph=graph)
        return self.head(pg.readout(paddle.concat([h, -h], axis=1), graph, "max"))


def test_paddle_model_fits_on_a_loader_with_workers():
    network = Classifier()
    loader = paddle.io.DataLoader(Rings(), batch_size=4, collate_fn=pg.collate, num_workers=2)
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Adam(0.03, parameters=network.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    loaded = list(loader)
    model.fit(loader, verbose=0)
    model.fit(loaded * 40, verbose=0)
    assert model.evaluate(loader, verbose=0)["acc"] == 1


def test_collate_passes_on_what_the_graphs_have(rng):
    (x, first), (z, second) = pair = samples(rng, 3, 4)
    _, edges, ids, weights, positions, features = pg.collate(pair)
    close(edges, np.hstack([first.edges, second.edges + 3]))
    close(weights, np.r_[first.weights, second.weights], 1e-6)
    assert (positions.dtype, features.shape) == (np.float32, (len(weights), 2))
    assert len(pg.collate(pair, fields=[])) == 3
    labelled = [(x, first, np.arange(3)), (z, second, np.arange(4))]
    assert pg.collate(labelled, targets="node")[-1].tolist() == [0, 1, 2, 0, 1, 2, 3]
    with pytest.raises(ValueError, match='targets="node"'):
        pg.collate(labelled)
    with pytest.raises(ValueError, match="a row for each"):
        pg.collate([(z, first)])
    with pytest.raises(TypeError, match="one Graph"):
        pg.collate([(x, first.edges)])
