import formulas
import numpy as np
import paddle
from helpers import close, parameters, random_adjacency, tensor

import paddle_gcn as pg


def test_attention_weights_equal_the_formula_even_for_huge_logits(path, float64, rng):
    a = random_adjacency(rng, 8)
    layer = pg.GATLayer(pg.Graph(a), 3, 4, heads=2)
    for scale in (1, 2000):
        x = scale * rng.normal(size=(8, 3))
        (sources, targets), alpha = layer.attention_weights(tensor(x))
        close(alpha, formulas.gat_alpha(a, x, parameters(layer), 2)[0][targets, sources], 1e-9)


def test_attention_dropout_acts_in_training_only_and_keeps_the_mean(path):
    layer = pg.GATLayer(pg.grid_graph(3, 3), 1, 2, attention_dropout=0.5, activation=None)
    x = paddle.ones([2000, 9, 1])
    noisy = layer(x).numpy()
    layer.eval()
    clean = layer(x).numpy()
    assert np.ptp(clean, axis=0).max() == 0 < noisy.std(axis=0).min()
    close(noisy.mean(axis=0), clean[0], 0.05)
