"""The list of classes. Each row has a coloured button that selects its brush, and a name field."""

from collections.abc import Iterable, Mapping

from napari.layers import Labels
from qtpy.QtCore import Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QFormLayout, QLineEdit, QPushButton, QScrollArea, QWidget

_MAX_ROWS = 100


class ClassList(QScrollArea):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[int, QLineEdit] = {}
        self.buttons: dict[int, QPushButton] = {}
        content = QWidget()
        self._rows = QFormLayout(content)
        self.setWidget(content)
        self.setWidgetResizable(True)

    def names(self) -> dict[int, str]:
        texts = {value: field.text().strip() for value, field in sorted(self.fields.items())}
        return {value: text for value, text in texts.items() if text}

    def set_names(self, names: Mapping[int, str]) -> None:
        self.include(names)
        for value, name in names.items():
            if value in self.fields:
                self.fields[value].setText(name)

    def include(self, values: Iterable[int]) -> None:
        for value in values:
            if value > 0 and value not in self.fields and len(self.fields) < _MAX_ROWS:
                self._add_row(value)

    def add_class(self) -> None:
        value = max(self.fields, default=0) + 1
        self.include([value])
        self.chosen.emit(value)

    def colour_as(self, layer: Labels) -> None:
        for value, button in self.buttons.items():
            swatch = QPixmap(16, 16)
            swatch.fill(QColor.fromRgbF(*map(float, layer.colormap.map(value)[:3])))
            button.setIcon(QIcon(swatch))

    def _add_row(self, value: int) -> None:
        button = QPushButton(str(value))
        button.setToolTip("Paint this class")
        button.clicked.connect(lambda: self.chosen.emit(value))
        field = QLineEdit()
        field.setPlaceholderText("name")
        self._rows.insertRow(sum(other < value for other in self.fields), button, field)
        self.buttons[value] = button
        self.fields[value] = field
