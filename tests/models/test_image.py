import numpy as np
import paddle
import pytest
from helpers import close, parameters, tensor

import paddle_gcn as pg
from paddle_gcn.tasks.images.presets import IMAGE_PRESETS


def test_the_classic_network_equals_its_dense_formula(float64, rng):
    a = pg.grid_adjacency(3, 4).toarray() + np.eye(12)
    a_hat = a / np.sqrt(np.outer(a.sum(axis=1), a.sum(axis=1)))
    network = pg.GCN(pg.grid_adjacency(3, 4), 2)
    h = rng.normal(size=(5, 12, 2))
    logits = network(tensor(h))
    (*weights, head, bias) = parameters(network).values()
    for weight in weights:
        h = np.logaddexp(0, a_hat @ h @ weight)
    close(logits, h[..., 0] @ head + bias)


@pytest.mark.parametrize("model", IMAGE_PRESETS)
def test_a_preset_takes_any_shape_and_both_paths_agree(model):
    network = pg.ImageClassifier(model, (7, 10, 3), 4)
    x = paddle.rand([3, 70, 3])
    network.eval()
    with pg.portable():
        expected = network(x)
    close(network(x), expected, 1e-4)
    close(network(x[1]), expected[1], 1e-4)


def test_the_ablation_graphs_are_what_they_claim():
    grid4, grid8, none, random = (
        pg.ImageClassifier(graph=kind).features[0].graph
        for kind in ("grid4", "grid8", "none", "random")
    )
    assert (grid4.num_edges, grid8.num_edges, none.num_edges) == (3024, 5940, 0)
    assert sorted(random.degrees) == sorted(grid4.degrees)
    assert (random.adjacency * grid4.adjacency).sum() < 40


def test_a_large_image_gets_a_head_of_ordinary_size():
    assert pg.ImageClassifier("gcn", (256, 256, 3)).hidden.num_signals == 32 * 32 * 8


@pytest.mark.parametrize("form", ["ink on black", "ink on white", "dark", "colour"])
def test_no_filter_of_the_default_network_starts_dead(form, digits, rng):
    grey = digits.train_images[:40] / np.float32(255)
    colour = grey * rng.random((40, 1, 1, 3), np.float32)
    x = {"ink on white": 1 - grey, "dark": grey / 9, "colour": colour}.get(form, grey)
    for _ in range(5):
        network = pg.ImageClassifier("gcn", x.shape[1:], mean=float(x.mean()), std=float(x.std()))
        h = network.standardize(paddle.to_tensor(x.reshape(40, 784, -1)))
        for layer in network.features[:2]:
            h = layer(h)
            assert (h.numpy() > 0).mean(axis=(0, 1)).min() > 0.02
