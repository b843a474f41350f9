"""Every kind of graph layer, with its independent formula."""

from typing import NamedTuple

import formulas
import numpy as np
import paddle
from helpers import parameters, random_adjacency

import paddle_gcn as pg


def dense(graph, values):
    """Per-edge values as `[N, N, ...]`, by target and source."""
    result = np.zeros((graph.num_nodes, graph.num_nodes, *values.shape[1:]))
    result[tuple(graph.edges[::-1])] = values
    return result


def shuffled_graph(rng, a, **more):
    """The graph of a matrix, with its edges in a random order and two features on each."""
    targets, sources = rng.permutation(np.argwhere(a)).T
    features = rng.normal(size=(len(targets), 2))
    weights = np.asarray(a)[targets, sources]
    return pg.Graph.from_edges([sources, targets], len(a), weights, edge_features=features, **more)


class Kind(NamedTuple):
    layer: type
    formula: object
    options: dict
    directed: bool = True
    few_offsets: bool = False

    @property
    def is_weighted(self):
        is_blind = self.layer in (pg.SpectralLayer, pg.GATLayer, pg.GatedGCNLayer)
        return not is_blind and self.options.get("aggregate") != "max"

    def graph(self, rng, nodes=7):
        positions = rng.integers(2, size=(nodes, 2)) if self.few_offsets else rng.random((nodes, 2))
        return shuffled_graph(rng, random_adjacency(rng, nodes, self.directed), positions=positions)

    def build(self, graph, channels=3, filters=4, **more):
        layer = self.layer(graph, channels, filters, **self.options, **more)
        for parameter in layer.parameters():
            parameter.set_value(parameter + 0.2 * paddle.randn(parameter.shape))
        return layer

    def expected(self, layer, graph, x, p=None):
        more = {"positions": graph.positions} if self.layer is pg.MoNetLayer else {}
        p = p or parameters(layer)
        a = dense(graph, p.get("edge_weights", graph.weights))
        if "num_edge_features" in self.options:
            given = p.get("edge_features", graph.edge_features)
            more = {"features": None if given is None else dense(graph, given)}
        return np.maximum([self.formula(a, one, p, **self.options, **more) for one in x], 0)


_BY_POSITION = {"kernels": 3, "coordinates": "positions"}
KINDS = {
    "gcn": Kind(pg.GCNLayer, formulas.gcn, {}),
    "polynomial": Kind(pg.PolynomialLayer, formulas.polynomial, {"order": 3}, False),
    "cheb": Kind(pg.ChebLayer, formulas.cheb, {"order": 4, "lambda_max": 1.9}, False),
    "cheb-0": Kind(pg.ChebLayer, formulas.cheb, {"order": 0}, False),
    "spectral": Kind(pg.SpectralLayer, formulas.spectral, {"num_eigenvectors": 5}, False),
    "sage-mean": Kind(pg.SAGELayer, formulas.sage, {"aggregate": "mean"}),
    "sage-max": Kind(pg.SAGELayer, formulas.sage, {"aggregate": "max"}),
    "gat": Kind(pg.GATLayer, formulas.gat, {"heads": 2, "negative_slope": 0.4}),
    "monet": Kind(pg.MoNetLayer, formulas.monet, _BY_POSITION),
    "monet-lattice": Kind(pg.MoNetLayer, formulas.monet, _BY_POSITION, few_offsets=True),
    "monet-degrees": Kind(
        pg.MoNetLayer, formulas.monet, {"kernels": 2, "coordinates": "degrees", "aggregate": "mean"}
    ),
    "gin": Kind(pg.GINLayer, formulas.gin, {"epsilon": 0.3}),
    "gin-learned": Kind(pg.GINLayer, formulas.gin, {"learn_epsilon": True}),
    "gine": Kind(pg.GINELayer, formulas.gine, {"num_edge_features": 2, "epsilon": 0.3}),
    "gine-bare": Kind(pg.GINELayer, formulas.gine, {"num_edge_features": 0, "learn_epsilon": True}),
    "gated": Kind(pg.GatedGCNLayer, formulas.gated, {"num_edge_features": 2}),
    "gated-mean": Kind(
        pg.GatedGCNLayer, formulas.gated, {"num_edge_features": 0, "aggregate": "mean"}
    ),
}
