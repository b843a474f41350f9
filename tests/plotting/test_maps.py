import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scene_files import BANDS, LABELS

from paddle_gcn.plotting.maps import figure_size, scene_and_map

CLASSES, COLOURS = LABELS.astype(int) - 1, [(255, 0, 0), (0, 0, 255)]


def drawn(bands, labels, answers, names, colours):
    fig = Figure(figsize=figure_size(bands.shape, len(names)), layout="constrained")
    scene_and_map(fig, bands.astype(np.float32), labels, answers, names, colours, r"$\title$")
    fig.savefig(io.BytesIO(), format="png", dpi=30)
    return fig, [np.asarray(ax.images[0].get_array()) for ax in fig.axes[:3]]


def test_a_photo_and_its_classes_keep_their_colours():
    names = [r"$\oops$", "_rye"]
    fig, (scene, labels, answers) = drawn(BANDS[..., :3], CLASSES, CLASSES[::-1], names, COLOURS)
    expected = np.array([(0, 0, 0, 0), (1, 0, 0, 1), (0, 0, 1, 1)])[LABELS]
    assert_allclose(scene[..., :3] * 255, BANDS[..., :3], atol=1e-3)
    assert_array_equal(labels[LABELS > 0], expected[LABELS > 0])
    assert_array_equal(answers, expected[::-1])
    assert [text.get_text() for text in fig.legends[0].get_texts()] == names


@pytest.mark.parametrize(("count", "words"), [(1, "band 1"), (5, "bands 4, 3 and 2")])
def test_numbers_share_one_bar_and_gaps_stay_clear(count, words):
    values = np.where(LABELS, LABELS * 1.5, np.nan)
    bands = np.where(LABELS[..., None], BANDS[..., :count], np.nan)
    fig, (scene, labels, answers) = drawn(bands, values, values, ["depth"], None)
    assert words in fig.axes[0].get_title() and fig.axes[3].get_xlabel() == "depth"
    assert_array_equal(labels[LABELS > 0], answers[LABELS > 0])
    assert_array_equal([scene[..., 3], answers[..., 3]], [LABELS > 0] * 2)


def test_a_lone_label_on_a_large_scene_can_be_seen():
    labels = np.full((100, 900), -1)
    labels[50, 50] = 0
    _, images = drawn(np.ones((100, 900, 2)), labels, labels, ["a", "b"], COLOURS)
    assert (images[1] == (1, 0, 0, 1)).all(axis=2).sum() > 20
