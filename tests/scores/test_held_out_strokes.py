"""The default score of a scene, with a fixed network whose errors are known."""

import numpy as np
import paddle
import pytest

import paddle_gcn as pg


class Sign(paddle.nn.Layer):
    """Tells two classes by the sign of the band, so faintly that smoothing overrules it."""

    def __init__(self):
        super().__init__()
        self.unused = self.create_parameter([1])

    def forward(self, x, graph):
        return 0.01 * paddle.concat([x, -x], axis=1) + 0 * self.unused


def train(is_flipped, **options):
    """On twelve horizontal strokes of class 1, with one of class 2 above and one below them.

    Three of class 1 and one of class 2 are held out. The band shows the class, but for the columns
    in that class's row of `is_flipped`.
    """
    labels = np.zeros((39, 64), int)
    labels[8:31:2] = 1
    labels[[0, -1]] = 2
    band = np.zeros(labels.shape)
    band[8:31:2] = np.where(is_flipped[0], -1, 1)
    band[[0, -1]] = np.where(is_flipped[1], 1, -1)
    data = pg.SceneData("strokes", band, labels)
    return pg.train_pixels(data, "run", model=Sign, epochs=1, progress=False, **options)


def test_the_labels_that_choose_the_smoothing_do_not_score_it():
    """Without smoothing, one half of each stroke is right and the other wrong.

    Smoothing gives class 1 to each held-out stroke, which is right for three in four. So each half
    chooses what is worse for the other, and a choice that saw the scored labels gets 50% or more.
    """
    metrics = train(np.tile(np.arange(64) < 32, (2, 1)))
    assert metrics["validation_accuracy"] == pytest.approx(0.75)
    assert metrics["test_accuracy"] == pytest.approx(0.75 / 2)


def test_the_worst_and_the_best_shape_are_the_accuracies_of_single_strokes():
    metrics = train(np.arange(64) < [[24], [36]], smoothing=0)
    accuracies = np.array([40, 28]) / 64
    if metrics["test_accuracy"] < 0.5:  # Standardizing the band may change its sign.
        accuracies = 1 - accuracies
    assert [metrics["worst_shape"], metrics["best_shape"]] == pytest.approx(sorted(accuracies))
    assert metrics["test_accuracy"] == pytest.approx(accuracies @ [0.75, 0.25])
