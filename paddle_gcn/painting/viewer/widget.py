"""The plugin's dock widget. It reads the layers, and leaves all slow work to the worker."""

import functools
from pathlib import Path

import numpy as np
from napari import Viewer
from napari.layers import Labels
from qtpy import QtWidgets
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal

from ...checks import PathLike
from ...notices import some_of
from ...tasks.pixels.presets import PIXEL_PRESETS
from ...tasks.pixels.pyramid_cache import keeping_pyramids
from ..canvas import Painting, SavedPainting, painted_values
from ..jobs import BackgroundJob, JobEnded, JobProgress, Worker, error_sentence
from ..layers import LayerPair, canvas_of, paired
from ..opening import open_painting
from ..saving import save
from ..updating import Mapped, Scored, Updater
from . import layers
from .classes import ClassList

_SETTLING_MS = 30  # One brush stroke sends several events, so wait for the last.
_MAX_LISTED = 4
_FIRST_UPDATE = "Updating… After installing, the first time takes up to half a minute."


class _Messenger(QObject):
    """Passes the worker's events to the GUI thread. It outlives a closed widget."""

    told = Signal(object, object)


class PaintWidget(QtWidgets.QWidget):
    """The panel with the classes and the buttons. It emits `mapped` when it shows new maps."""

    mapped = Signal()

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._updater = Updater()
        self._saves: list[SavedPainting] = []
        # The unfinished updates, with their labels layers.
        self._updates: dict[BackgroundJob, list[Labels]] = {}
        self._saving: dict[BackgroundJob, PathLike] = {}
        self._last_labels: list[np.ndarray] = []
        messenger = _Messenger()
        messenger.told.connect(self._on_event, Qt.ConnectionType.QueuedConnection)
        worker = Worker(lambda job, event: messenger.told.emit(job, event))
        self._worker = worker
        self.destroyed.connect(lambda: worker.stop_update())
        QtWidgets.QApplication.instance().aboutToQuit.connect(lambda: worker.stop_update())

        self._timer = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._timer.timeout.connect(self._after_stroke)
        self._build()
        napari_viewer.layers.events.inserted.connect(self._watch_layers)
        self._watch_layers()
        self._show_busy()

    def _build(self) -> None:
        self.classes = ClassList()
        self.classes.include([1, 2])
        self.classes.chosen.connect(self._take_brush)
        self.model = QtWidgets.QComboBox()
        self.model.addItems(list(PIXEL_PRESETS))
        self.live = QtWidgets.QCheckBox("Update after each stroke")
        self.live.toggled.connect(self._on_stroke)
        self.progress = QtWidgets.QProgressBar()
        self.status = _text("Paint a few scribbles of each class, and press Update.")
        self.score = _text()
        self.details = _text()
        self.saved = _text()  # Apart from the status, so that no update hides a refusal.
        actions = {
            "Add a class": self.classes.add_class,
            "Update": self.update_map,
            "Stop": self.stop,
            "Open images…": self._ask_to_open_images,
            "Open saved…": self._ask_to_open_saved,
            "Save…": self._ask_to_save,
        }
        self.buttons = {title: QtWidgets.QPushButton(title) for title in actions}
        for title, action in actions.items():
            self.buttons[title].clicked.connect(action)
        rows = [
            [self.buttons["Open images…"], self.buttons["Open saved…"]],
            [self.classes],
            [self.buttons["Add a class"]],
            [QtWidgets.QLabel("Network"), self.model],
            [self.live],
            [self.buttons["Update"], self.buttons["Stop"]],
            [self.progress],
            [self.buttons["Save…"]],
            [self.saved],
            [self.status],
            [self.score],
            [self.details],
        ]
        column = QtWidgets.QVBoxLayout(self)
        for widgets in rows:
            row = QtWidgets.QHBoxLayout()
            for widget in widgets:
                row.addWidget(widget)
            column.addLayout(row)
        # The texts come last and get the spare room, so that no button moves under the mouse.
        column.addStretch()
        self.classes.setFixedHeight(190)
        self.setMinimumWidth(280)

    def changeEvent(self, event: QEvent) -> None:
        """Stop when the panel is closed. napari then only removes its parent."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.live.setChecked(False)
            self._timer.stop()
            self._worker.stop_update()
        super().changeEvent(event)

    # What the user asks for

    @property
    def is_busy(self) -> bool:
        return bool(self._updates or self._saving or self._timer.isActive())

    def show_painting(self, painting: Painting) -> None:
        if painting.saved and layers.painted(self._viewer):
            raise ValueError(
                "A saved painting has its own classes, so it cannot join the labels that are "
                "open. Save and delete those layers first, or use another window."
            )
        layers.add_canvases(self._viewer, painting.canvases)
        if painting.saved:
            self._saves.append(painting.saved)
            self.model.setCurrentText(painting.model)
            self.classes.set_names(dict.fromkeys(self.classes.fields, ""))
        self.classes.set_names(painting.names)
        self._list_classes()
        if any(canvas.labels.any() for canvas in painting.canvases):
            self.status.setText("Press Update to see the map, and then paint where it is wrong.")

    def open_paths(self, *paths: PathLike) -> None:
        try:
            self.show_painting(open_painting(paths))
        except Exception as error:
            self.status.setText(error_sentence(error))

    def update_map(self) -> None:
        self._worker.stop_update()
        pairs = self._snapshot()
        if not pairs:
            return
        self.status.setText("Updating…" if self._last_labels else _FIRST_UPDATE)
        self._last_labels = [pair.labels.data for pair in pairs]
        work = functools.partial(
            _update, self._updater, pairs, self.classes.names(), self.model.currentText()
        )
        self._updates[self._worker.update(work)] = layers.painted(self._viewer)
        names = [layer.name for layer in layers.inputs(self._viewer)]
        self.details.setText(_pairing_text(pairs, names))
        self.score.setEnabled(False)  # The score shown belongs to the earlier labels.
        self._show_busy()

    def save_to(self, folder: PathLike) -> None:
        pairs = self._snapshot()
        if not pairs:
            self.saved.setText(f"Nothing was saved. {self.status.text()}")
            return
        self.saved.setText(f"Saving in {folder}…")
        names = self.classes.names()
        model = self.model.currentText()
        work = functools.partial(_save, self._updater, pairs, names, model, folder, self._saves)
        self._saving[self._worker.submit(work)] = folder
        self._show_busy()

    def stop(self) -> None:
        self._timer.stop()
        for job in (*self._updates, *self._saving):
            job.stop()
        self.status.setText("Stopped.")

    def _ask_to_open_images(self) -> None:
        files, _ = QtWidgets.QFileDialog.getOpenFileNames(self, "Open scenes")
        if files:
            self.open_paths(*files)

    def _ask_to_open_saved(self) -> None:
        folder = QtWidgets.QFileDialog.getExistingDirectory(self, "Open a saved folder")
        if folder:
            self.open_paths(folder)

    def _ask_to_save(self) -> None:
        start = self._saves[-1].folder if self._saves else Path.cwd()
        title = "Choose or create a folder for the labels and the run"
        folder = QtWidgets.QFileDialog.getExistingDirectory(self, title, str(start))
        if folder:
            self.save_to(folder)

    def _take_brush(self, value: int) -> None:
        painted = layers.painted(self._viewer)
        for layer in painted:
            if value <= np.iinfo(layer.dtype).max:
                layer.selected_label = value
        if painted:
            if self._viewer.layers.selection.active not in painted:
                self._viewer.layers.selection.active = painted[-1]
            self._viewer.layers.selection.active.mode = "paint"
            self.classes.colour_as(painted[0])

    # The layers

    def _snapshot(self) -> list[LayerPair]:
        """The scenes' layers, with copies of the labels, since the user keeps painting.

        If the layers do not fit, it shows the problem and returns an empty list.
        """
        try:
            if layers.inputs(self._viewer) and not layers.painted(self._viewer):
                layers.add_empty_labels(self._viewer)
            pairs = paired([layers.plain(layer) for layer in layers.inputs(self._viewer)])
            copies = [each.labels._replace(data=np.array(each.labels.data)) for each in pairs]
        except Exception as error:
            self.status.setText(error_sentence(error))
            return []
        self._list_classes()
        return [LayerPair(pair.images, copy) for pair, copy in zip(pairs, copies, strict=True)]

    def _watch_layers(self) -> None:
        for layer in layers.painted(self._viewer):
            # Undo and redo emit only `set_data`. napari ignores a repeated connection.
            for event in (layer.events.paint, layer.events.set_data):
                event.connect(self._on_stroke)
            for event in (layer.events.selected_label, layer.events.colormap):
                event.connect(self._list_brushes)
        self._list_brushes()

    def _list_brushes(self) -> None:
        painted = layers.painted(self._viewer)
        self.classes.include(int(layer.selected_label) for layer in painted)
        if painted:
            self.classes.colour_as(painted[0])

    def _list_classes(self) -> None:
        arrays = [layer.data for layer in layers.painted(self._viewer)]
        self.classes.include(painted_values(a for a in arrays if isinstance(a, np.ndarray)))
        self._list_brushes()

    def _on_stroke(self) -> None:
        if self.live.isChecked():
            self._timer.start()

    def _after_stroke(self) -> None:
        now = [layers.plain(layer).data for layer in layers.painted(self._viewer)]
        before = self._last_labels
        if len(now) != len(before) or not all(map(np.array_equal, now, before)):
            self.update_map()

    # The worker's events

    def _on_event(self, job: BackgroundJob, event: object) -> None:
        if isinstance(event, JobEnded):
            self._on_end(job, event)
        elif job.is_stopped:
            return
        elif isinstance(event, JobProgress):
            self.progress.setValue(round(100 * min(1, event.share)))
            self.progress.setFormat(f"{event.stage} %p%")
        elif isinstance(event, Mapped):
            for labels, found in zip(self._updates[job], event.maps, strict=True):
                layers.show_map(self._viewer, labels, found)
            choice = event.choice
            self.status.setText(
                f"Mapped by the {choice.network} network, with smoothing {choice.spreading:g}. "
                "Yellow marks uncertain pixels."
            )
            self.mapped.emit()
        elif isinstance(event, Scored):
            self.score.setText(event.text)
            self.score.setEnabled(True)

    def _on_end(self, job: BackgroundJob, ended: JobEnded) -> None:
        if job in self._saving:
            folder = self._saving.pop(job)
            self.saved.setText(ended.problem or f"The labels and the run are saved in {folder}.")
        else:
            del self._updates[job]
            if not job.is_stopped:
                self.status.setText(ended.problem or self.status.text())
                notes = [f"Note: {note}." for note in ended.notes[:_MAX_LISTED]]
                self.details.setText("\n".join([self.details.text(), *notes]).strip())
        self._show_busy()

    def _show_busy(self) -> None:
        is_working = bool(self._updates or self._saving)
        self.buttons["Stop"].setEnabled(is_working)
        self.progress.setTextVisible(is_working)
        if not is_working:
            self.progress.setValue(0)


def _update(
    updater: Updater, pairs: list[LayerPair], names: dict[int, str], model: str, job: BackgroundJob
) -> None:
    job.check()
    updater.update(Painting(list(map(canvas_of, pairs)), names, model), job)


def _save(
    updater: Updater,
    pairs: list[LayerPair],
    names: dict[int, str],
    model: str,
    folder: PathLike,
    saves: list[SavedPainting],
    job: BackgroundJob,
) -> None:
    with keeping_pyramids(updater.pyramids):
        save(Painting(list(map(canvas_of, pairs)), names, model), folder, saves, job)


def _pairing_text(pairs: list[LayerPair], layer_names: list[str]) -> str:
    """Say which images each labels layer uses, unless its name shows that already."""
    images = {pair.labels.name: " + ".join(each.name for each in pair.images) for pair in pairs}
    lines = [f"{name}: on {own}" for name, own in images.items() if name != f"{own} labels"]
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED:,} more"]
    used = {*images, *(image.name for pair in pairs for image in pair.images)}
    unused = [name for name in layer_names if name not in used]
    if unused:
        lines.append(f"Not mapped, for lack of a labels layer: {some_of(unused, _MAX_LISTED)}")
    return "\n".join(lines)


def _text(text: str = "") -> QtWidgets.QLabel:
    """A plain-text label, so that users' names are not read as HTML. It never widens the panel."""
    label = QtWidgets.QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)
    return label
