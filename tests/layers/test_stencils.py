"""Any 3×3 stencil, also a one-sided or negative one, gives its matrix product as a convolution."""

import numpy as np
import pytest
from helpers import close, tensor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

import paddle_gcn as pg
from paddle_gcn.graph.neighbour_tables import neighbour_tables
from paddle_gcn.graph.operator import Operator
from paddle_gcn.graph.stencil import stencil_of


def matrix_of(kernel, height, width):
    """Each pixel gathers `kernel[1 + down, 1 + across]` from the pixel at that offset."""
    return sum(
        kernel[1 + down, 1 + across] * np.kron(np.eye(height, k=down), np.eye(width, k=across))
        for down in (-1, 0, 1)
        for across in (-1, 0, 1)
    )


@pytest.mark.usefixtures("float64")
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**32 - 1),
    height=st.integers(2, 5),
    width=st.integers(3, 5),
    terms=st.integers(1, 3),
    channels=st.sampled_from([1, 5]),
)
def test_a_random_stencil_gives_the_dense_product(seed, height, width, terms, channels):
    rng = np.random.default_rng(seed)
    kernels = rng.normal(size=(terms, 3, 3)) * (rng.random((terms, 3, 3)) < 0.4)
    kernels[0, 0, rng.integers(3)] = -1.5  # A step between rows shows the width of the grid.
    matrices = [matrix_of(kernel, height, width) for kernel in kernels]
    operator = Operator.stacked([Operator.from_matrix(each) for each in matrices])
    assert stencil_of(operator, 1e-12) is not None

    x = rng.normal(size=(2, height * width, channels))
    weight = rng.normal(size=(terms, channels, 3))
    with pg.portable():
        y = pg.convolve(tensor(x), matrices, tensor(weight))
    close(y, sum(a @ x @ w for a, w in zip(matrices, weight, strict=True)), 1e-10)


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32 - 1), rows=st.integers(1, 200), columns=st.integers(1, 300))
def test_neighbour_tables_give_the_product_of_a_rectangular_matrix(seed, rows, columns):
    rng = np.random.default_rng(seed)
    density = rng.choice([0, 0.005, 1], size=(rows, 1), p=[0.3, 0.67, 0.03])  # A few hubs.
    a = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    x = rng.normal(size=columns)
    values = np.append(x, 0)
    for sources, weights in neighbour_tables(Operator.from_matrix(sparse.csr_array(a))):
        values = np.append(values, (weights * values[sources]).sum(axis=1))
    close(values[-rows:], a @ x, 1e-10)
