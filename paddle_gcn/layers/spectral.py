"""Convolution as a product in the graph's Fourier basis."""

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..checks import require_count
from ..graph.graph import Graph, members, operator_of, require_undirected
from ..graph.operator import Operator
from ..graph.spectrum import SAME_EIGENVALUE
from ..ops import native
from .activations import Activation
from .adjacency import require_untraced
from .base import GraphLayer
from .parameters import Attr, create_bias, create_weight


class SpectralLayer(GraphLayer):
    """y_f = σ(Σ_c U diag(θ_cf) Uᵀ x_c + b_f), with L = U Λ Uᵀ (Bruna et al. 2014).

    Maps `[..., N, C]` to `[..., N, F]` on an undirected graph. `weight`, θ, is `[K, C, F]` for the
    K lowest eigenvalues. Equal eigenvalues share the weight of the first of them, and one that K
    cuts through is completed. So the output does not depend on the basis that the solver picks.

    Args:
        graph, num_signals, num_filters: a `Graph` or None, C and F, as in `GraphLayer`.
        num_eigenvectors: K, by default N.
        activation, weight_attr, bias_attr: as in `GCNLayer`.

    >>> layer = SpectralLayer(pg.grid_graph(4, 4), 1, 8, num_eigenvectors=6)
    >>> tuple(layer.weight.shape), tuple(layer(paddle.rand([16, 1])).shape)
    ((6, 1, 8), (16, 8))
    """

    def __init__(
        self,
        graph: Graph | None,
        num_signals: int,
        num_filters: int,
        *,
        num_eigenvectors: int | None = None,
        activation: Activation = "relu",
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__(graph, num_signals, num_filters, activation)
        if num_eigenvectors is None:
            if graph is None:
                raise ValueError("SpectralLayer without a graph needs num_eigenvectors")
            num_eigenvectors = graph.num_nodes
        self.num_eigenvectors = require_count("num_eigenvectors", num_eigenvectors)
        if graph is not None:
            basis(self, graph)  # Refuses one that is too large, before the weights are allocated.
        shape = [self.num_eigenvectors, num_signals, num_filters]
        self.weight = create_weight(self, shape, weight_attr, fan_in=num_signals)
        self.bias = create_bias(self, bias_attr)

    def convolve(self, x: Tensor, graph: Graph, relu: bool = False) -> Tensor:
        u, _, weight_indices = basis(self, graph)
        spectrum = ops.propagate(u.transposed(), x).transpose([1, 0, 2])
        indices = native.kept(u, "weight indices", lambda: weight_indices, x, paddle.int64)
        theta = paddle.index_select(self.weight, indices, axis=0)
        filtered = paddle.matmul(spectrum, theta).transpose([1, 0, 2])
        identity = native.kept(u, self.num_filters, lambda: np.eye(self.num_filters), x)
        return ops.convolve(u, filtered, identity, self.bias, relu)


def basis(layer: SpectralLayer, graph: Graph) -> tuple[Operator, np.ndarray, np.ndarray]:
    """U, its eigenvalues, and the index of each one's weight. Batched graphs stay apart."""

    def build() -> tuple[Operator, np.ndarray, np.ndarray]:
        require_undirected(graph, type(layer).__name__)
        parts = [_whole_eigenspaces(part, layer.num_eigenvectors) for part in members(graph)]
        vectors, values, weight_indices = zip(*parts, strict=True)
        u = sparse.block_diag([sparse.csr_array(block) for block in vectors], "csr")
        return Operator.from_matrix(u), np.concatenate(values), np.concatenate(weight_indices)

    a = operator_of(require_untraced(layer, graph))
    return a.cached(("spectral", layer.num_eigenvectors), build)


def _whole_eigenspaces(graph: Graph, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spare = 4
    while True:
        values, vectors = graph.fourier_basis(min(count + spare, graph.num_nodes))
        is_new = np.diff(values, prepend=-1) > SAME_EIGENVALUE
        weight_indices = np.flatnonzero(is_new)[np.cumsum(is_new) - 1]
        if weight_indices[-1] >= count or len(values) == graph.num_nodes:
            is_kept = weight_indices < count
            return vectors[:, is_kept], values[is_kept], weight_indices[is_kept]
        spare *= 4
