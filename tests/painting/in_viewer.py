"""The plugin in a real napari. `test_viewer.py` runs this file on a virtual screen."""

import sys
import time
from pathlib import Path

import napari
import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

TRUTH = np.where(np.indices((64, 96))[1] < 48, 1, 2)
TRUTH[44:, 60:] = 3
COLOURS = np.array([[0, 0, 0], [60, 80, 160], [70, 150, 70], [190, 150, 70]])
PICTURE = (COLOURS[TRUTH] + np.random.default_rng(0).normal(0, 12, (64, 96, 3))).astype(np.uint8)


@pytest.fixture(autouse=True)
def no_traceback(monkeypatch):
    """Qt hands an error in a slot to this hook, and goes on."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))
    yield
    napari.Viewer.close_all()
    assert not errors


def opened():
    viewer = napari.Viewer()
    return viewer, viewer.window.add_plugin_dock_widget("paddle-gcn")[1]


def wait(widget):
    deadline = time.monotonic() + 200
    while widget.is_busy:
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.01)


def press(widget, title):
    widget.buttons[title].click()
    wait(widget)


def choose_folder(monkeypatch, folder):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *arguments: folder)


def paint_two_classes(labels):
    for row in (6, 20, 34):
        for column in range(8, 30, 2):
            labels.paint((row, column), 1)
            labels.paint((row, column + 56), 2)


def drag(viewer, start, stop):
    """With the mouse, between two pixels of the picture."""
    canvas = viewer.window._qt_viewer.canvas.native
    middle = np.array([canvas.height(), canvas.width()]) / 2
    ends = (
        middle
        + (np.array([start, stop]) - viewer.scene.camera.center[1:]) * viewer.scene.camera.zoom
    )
    points = [QPoint(int(x), int(y)) for y, x in np.linspace(*ends, 5)]
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=points[0])
    for point in points:
        QTest.mouseMove(canvas, point)
        QTest.qWait(20)
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=points[-1])


def test_paint_correct_stop_save_open_and_predict(cli, monkeypatch):
    Path("images").mkdir()
    Image.fromarray(PICTURE).save("images/a.png")
    Image.fromarray(PICTURE[::-1]).save("images/b.png")
    viewer, widget = opened()
    widget.open_paths("images/a.png")
    labels = viewer.layers["a labels"]
    press(widget, "Update")
    assert "Nothing is painted" in widget.status.text()

    paint_two_classes(labels)
    widget.buttons["Update"].click()
    press(widget, "Stop")
    assert widget.status.text() == "Stopped." and len(viewer.layers) == 2

    press(widget, "Update")
    assert [layer.name for layer in viewer.layers] == ["a", "a map", "a unsure", "a labels"]
    found = viewer.layers["a map"]
    assert (found.data == TRUTH)[:40].mean() > 0.97 and "accuracy" in widget.score.text()
    assert viewer.layers.selection.active is labels and labels.mode == "paint"

    widget.live.setChecked(True)
    press(widget, "Add a class")
    drag(viewer, (54, 66), (54, 90))
    painted = labels.data.copy()
    wait(widget)
    assert (found.data == TRUTH).mean() > 0.97 and (labels.data == painted).all()
    assert not found.editable
    labels.undo()
    wait(widget)
    assert found.data.max() == 2
    widget.live.setChecked(False)
    labels.redo()
    assert not widget.is_busy

    QTest.keyClicks(widget.classes.fields[3], "sand")
    choose_folder(monkeypatch, "images/a.png")
    press(widget, "Save…")
    assert "Nothing was written" in widget.saved.text()
    choose_folder(monkeypatch, "saved")
    for _ in range(2):
        press(widget, "Save…")
        assert "The labels and the run are saved" in widget.saved.text()
    viewer.close()

    viewer, widget = opened()
    press(widget, "Open saved…")
    assert (viewer.layers["a labels"].data == painted).all()
    assert widget.classes.names() == {3: "sand"}
    status, printed, _ = cli("predict", "saved", "images", "--out", "maps")
    assert status == 0 and "sand" in printed
    assert (np.array(Image.open("maps/b.png")) == TRUTH[::-1]).mean() > 0.95


def test_layers_that_napari_has_opened():
    Image.fromarray(PICTURE).save("a.png")
    viewer, widget = opened()
    press(widget, "Update")
    assert "no image" in widget.status.text()
    viewer.open("a.png", plugin="napari")
    small = viewer.add_labels(np.ones((9, 9), int))
    press(widget, "Update")
    assert "a has 64×96 pixels" in widget.status.text()
    viewer.layers.remove(small)
    press(widget, "Update")
    viewer.layers["a labels"].paint((5, 5), 1)
    press(widget, "Update")
    assert "Only the class 1" in widget.status.text()
    paint_two_classes(viewer.layers["a labels"])
    widget.model.setCurrentText("pixel")
    press(widget, "Update")
    assert "pixel network" in widget.status.text()
    from_file = viewer.layers["a map"].data
    values = viewer.layers["a labels"].data

    viewer.layers.clear()
    viewer.add_image(PICTURE, channel_axis=2, name=["r", "g", "b"], scale=(2, 3))
    viewer.add_labels(values, name="mine", scale=(2, 3))
    press(widget, "Update")
    assert "mine: on r + g + b" in widget.details.text()
    assert (viewer.layers["mine map"].data == from_file).all()
    assert viewer.layers["mine map"].scale.tolist() == [2, 3]

    viewer.add_image(PICTURE, name="other")
    widget.buttons["Update"].click()
    viewer.layers.clear()
    wait(widget)
    assert not viewer.layers and "lack of a labels layer: other" in widget.details.text()

    viewer.add_image(PICTURE)
    labels = viewer.add_labels(values.copy())
    widget.live.setChecked(True)
    widget.buttons["Update"].click()
    widget.parent().destroyOnClose()  # As the panel's close button does.
    labels.paint((50, 5), 1)
    wait(widget)
    assert len(viewer.layers) == 2


def test_the_command_opens_the_sample_or_says_why_it_cannot(cli, monkeypatch):
    shown = []
    monkeypatch.setattr(napari, "run", lambda: shown.extend(napari.current_viewer().layers))
    assert cli("paint")[0] == 0
    assert [layer.name for layer in shown] == ["sample", "sample labels"]
    status, _, error = cli("paint", "missing.png")
    assert status == 2 and "missing.png" in error
    monkeypatch.setenv("QT_QPA_PLATFORM", "missing")
    status, _, error = cli("paint")
    assert status == 2 and "Qt cannot open a window" in error
