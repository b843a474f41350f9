import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scene_files import BANDS, LABELS

from paddle_gcn.plotting.maps import View, figure_size, scene_and_map

CLASSES = LABELS.astype(int) - 1
COLOURS = [(255, 0, 0), (0, 0, 255)]


def drawn(views, names, colours):
    fig = Figure(figsize=figure_size(views, len(names)), layout="constrained")
    scene_and_map(fig, views, names, colours, r"$\title$")
    fig.savefig(io.BytesIO(), format="png", dpi=30)
    return fig, [np.asarray(ax.images[0].get_array()) for ax in fig.axes[: 3 * len(views)]]


def test_classes_keep_their_colours_over_a_grey_scene():
    names = [r"$\oops$", "_rye"]
    photo = BANDS[..., :3].astype(np.float32)
    fig, (scene, over, predictions) = drawn([View(photo, CLASSES, CLASSES[::-1])], names, COLOURS)
    expected = np.array([(0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 255)])[LABELS]
    assert_allclose(scene[LABELS == 0, :3], 153 + 0.35 * photo[LABELS == 0], atol=0.51)
    assert_array_equal(scene[LABELS > 0], expected[LABELS > 0])
    assert_array_equal(predictions, expected[::-1])
    assert_allclose(over[..., 1], 0.45 * photo.mean(axis=2), atol=0.51)
    assert_array_equal(over[..., 0] > over[..., 2], LABELS[::-1] == 1)
    assert [text.get_text() for text in fig.legends[0].get_texts()] == names


@pytest.mark.parametrize(("count", "words"), [(1, "band 1"), (5, "bands 4, 3 and 2")])
def test_regression_panels_share_one_colour_bar_and_nodata_is_transparent(count, words):
    values = np.where(LABELS, LABELS * 1.5, np.nan)
    bands = np.where(LABELS[..., None], BANDS[..., :count], np.nan)
    fig, (scene, _, predictions) = drawn([View(bands, values, values)], ["depth"], None)
    assert words in fig.axes[0].get_title() and fig.axes[3].get_xlabel() == "depth"
    assert_array_equal(scene[LABELS > 0], predictions[LABELS > 0])
    assert_array_equal([scene[..., 3] > 0, predictions[..., 3] > 0], [LABELS > 0] * 2)


def test_a_lone_label_on_a_large_scene_can_be_seen():
    labels = np.full((100, 900), -1)
    labels[50, 50] = 0
    _, images = drawn([View(np.ones((100, 900, 2)), labels, labels)], ["a", "b"], COLOURS)
    assert (images[0] == (255, 0, 0, 255)).all(axis=2).sum() > 100
    photo = np.full((100, 900, 3), (10.0, 200, 30))
    _, images = drawn([View(photo, labels, labels)], ["a", "b"], COLOURS)
    assert images[0][0, 0].tolist() == [10, 200, 30, 255]


def test_each_scene_has_a_row_that_shows_its_confidence():
    classes = np.zeros((1, 3), int)
    sure = View(np.ones((1, 3, 1)), classes, classes, np.ones((1, 3)), "first")
    unsure = sure._replace(confidence=np.array([[1, 0.5, 0]]), name="$second")
    fig, images = drawn([sure, unsure], ["a", "b"], COLOURS)
    high, low, outside = images[5][0, :, :3].astype(int)
    assert high.sum() > 600 and low.sum() < 50 and outside.tolist() == [0, 191, 255]
    assert ["out of range" in fig.axes[k].get_title() for k in (2, 5)] == [False, True]
    assert fig.axes[3].get_ylabel() == "$second"
