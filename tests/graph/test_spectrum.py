import formulas
import numpy as np
import pytest
from helpers import close, random_adjacency

import paddle_gcn as pg
from paddle_gcn.graph import spectrum


def test_the_basis_diagonalises_the_laplacian_and_inverts(rng):
    a = random_adjacency(rng, 14, directed=False, density=0.1)
    x = rng.normal(size=(2, 14, 3))
    graph = pg.Graph(a)
    values, u = graph.fourier_basis()
    close(u * values @ u.T, formulas.laplacian(a))
    close(graph.lambda_max(), values[-1])
    for signal in (x, x[0], x[0, :, 0]):
        close(graph.inverse_fourier_transform(graph.fourier_transform(signal)), signal)
    close(graph.fourier_transform(x, 4), graph.fourier_transform(x)[:, :4])


@pytest.mark.parametrize("envelope", [0, 10**9])
def test_both_iterative_solvers_equal_the_dense_one(envelope, monkeypatch):
    graph = pg.Graph.batch([pg.grid_graph(11, 14, 8)] * 2)
    expected = np.linalg.eigvalsh(graph.laplacian().toarray())
    monkeypatch.setattr(spectrum, "_DENSE_NODES", 10)
    monkeypatch.setattr(spectrum, "_MAX_ENVELOPE", envelope)
    monkeypatch.setattr(spectrum, "_MOST_RESTARTS", 1)
    values, u = graph.fourier_basis(8)
    close(values, expected[:8], 1e-7)
    close(graph.laplacian() @ u, u * values, 1e-7)
    close(graph.lambda_max(), expected[-1], 1e-7)


def test_a_large_graph_has_a_truncated_basis_but_no_whole_one():
    path = pg.grid_graph(1, 100_000)
    close(path.fourier_basis(3)[0], 1 - np.cos(np.pi * np.arange(3) / 99_999), 1e-12)
    with pytest.raises(ValueError, match="ChebLayer.*truncated"):
        path.fourier_basis()


def test_a_directed_graph_has_no_spectrum():
    with pytest.raises(ValueError, match="symmetrized"):
        pg.Graph([[0, 1], [0, 0]]).lambda_max()


def test_a_graph_with_hubs_is_not_factorised_and_keeps_its_repeated_eigenvalues(rng, monkeypatch):
    chances = np.arange(1, 901) ** -0.75
    hubs = [rng.choice(900, 4500, p=chances / chances.sum()), rng.integers(900, size=4500)]
    tails = 900 + np.arange(16).reshape(4, 4)  # Equal tails on one node share an eigenvalue.
    links = [np.c_[np.zeros(4, int), tails[:, :-1]].ravel(), tails.ravel()]
    graph = pg.Graph.from_edges(np.hstack([hubs, links]), 916).symmetrized()
    expected = np.linalg.eigvalsh(graph.laplacian().toarray())
    monkeypatch.delattr(spectrum.linalg, "splu")
    close(graph.fourier_basis(8)[0], expected[:8], 1e-8)
    close(graph.lambda_max(), expected[-1], 1e-8)


@pytest.mark.parametrize("count", [2, 20, 25])
def test_a_shorter_basis_is_the_start_of_the_whole_one(count):
    whole = pg.grid_graph(24, 24).fourier_basis()[1]
    np.testing.assert_allclose(
        pg.grid_graph(24, 24).fourier_basis(count)[1], whole[:, :count], atol=1e-7
    )
