"""Let a first layer take a SciPy sparse matrix, without ever making it dense."""

import copy
from typing import Any

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from .. import ops
from ..graph.operator import Operator
from ..ops.stock import constant


def narrowed(layer: Any, x: sparse.csr_array, dropout: float) -> tuple[Any, Tensor]:
    """A layer and a dense input that give the same output as `layer` on x.

    A layer reads x only as X W₁ … X Wₖ. So those products can be its input, and each Wₖ then only
    picks its own columns.
    """
    if dropout:
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        kept = (random.random(x.nnz) >= dropout) / (1 - dropout)
        x = sparse.csr_array((x.data * kept, x.indices, x.indptr), x.shape)
    *terms, channels, filters = layer.weight.shape
    side_by_side = layer.weight.reshape([-1, channels, filters]).transpose([1, 0, 2]).flatten(1)
    width = side_by_side.shape[1]
    picks = constant(np.eye(width), side_by_side).reshape([width, -1, filters]).transpose([1, 0, 2])
    twin = copy.copy(layer)
    vars(twin).update(weight=picks.reshape([*terms, width, filters]), num_signals=width)
    return twin, ops.propagate(Operator.from_matrix(x), side_by_side.unsqueeze(0)).squeeze(0)
