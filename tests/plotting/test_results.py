import io
import warnings

import matplotlib
import numpy as np
from helpers import close
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import paddle_gcn as pg
from paddle_gcn import plotting

KEYS = ("epoch", "train_accuracy", "validation_accuracy", "train_loss", "validation_loss")
HISTORY = [dict(zip(KEYS, row, strict=True)) for row in [(1, 0.5, 0.6, 2, 3), (2, 0.7, 0.8, 1, 4)]]


def test_curves_show_the_history_on_the_axes_given():
    style = dict(matplotlib.rcParams)
    ax = Figure().subplots()
    assert plotting.accuracy(HISTORY, ax=ax) is ax and not pyplot.get_fignums()
    close([line.get_xydata() for line in ax.lines], [[[1, 50], [2, 70]], [[1, 60], [2, 80]]])
    close([line.get_ydata() for line in plotting.loss(HISTORY).lines], [[2, 1], [3, 4]])
    assert dict(matplotlib.rcParams) == style


def test_the_confusion_matrix_has_true_classes_as_rows():
    ax = plotting.confusion([[5, 1], [0, 6]], ["cat", "dog"])
    close(ax.images[0].get_array(), [[5, 1], [0, 6]])
    assert {text.get_text(): text.get_position() for text in ax.texts}["1"] == (1, 0)


def test_mistakes_come_worst_first():
    images = np.arange(3.0)[:, None, None, None] * np.ones((2, 2, 1)) / 4
    fig = plotting.mistakes(images, [0, 0, 0], [[0, 1.0], [3, 0], [0, 5]])
    assert [ax.images[0].get_array()[0, 0] for ax in fig.axes] == [0.5, 0]


def test_an_embedding_of_points_in_a_plane_keeps_their_distances(rng):
    points = rng.normal(size=(9, 2)) @ rng.normal(size=(2, 5))
    (drawn,) = plotting.embedding(points, np.zeros(9, int)).collections
    close(pdist(drawn.get_offsets()), pdist(points))


def test_a_signal_lies_on_the_pixels_with_row_zero_on_top():
    ax = plotting.graph(pg.grid_graph(2, 3), np.arange(6))
    close(ax.collections[1].get_offsets()[5], [2, 1])
    assert ax.collections[1].get_array()[5] == 5 and ax.yaxis_inverted()


def test_drawn_eigenvectors_are_eigenvectors():
    graph = pg.grid_graph(4, 5)
    u = np.asarray(plotting.eigenvectors(graph, [3]).axes[0].collections[1].get_array())
    close(graph.laplacian() @ u, np.linalg.eigvalsh(graph.laplacian().toarray())[3] * u, 1e-8)


def test_odd_names_break_no_figure():
    names = ["$\\broken{$", "猫", "_hidden"]
    drawn = [
        plotting.confusion(np.eye(3, dtype=int), names).figure,
        plotting.mistakes(np.zeros((3, 2, 2, 3)), [0, 1, 2], np.eye(3)[[1, 2, 0]], names),
        plotting.embedding(np.eye(3), [0, 1, 2], names).figure,
        plotting.compare(dict.fromkeys(names, HISTORY)).figure,
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # A missing glyph only warns.
        for fig in drawn:
            fig.savefig(io.BytesIO())
    assert [text.get_text() for text in drawn[3].axes[0].get_legend().texts][::2] == names[::2]
