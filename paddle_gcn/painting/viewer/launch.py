"""Open napari with a painting and the widget."""

import subprocess
import sys

from ..canvas import Painting

_TITLE = "Paint (paddle-gcn)"  # napari's own title for it, so its menu opens no second panel.
_PROBE = "from qtpy.QtWidgets import QApplication; QApplication([])"


def show(painting: Painting) -> None:
    """Open the viewer, and return when its window is closed."""
    _require_qt()
    import napari  # After the check, since a missing Qt library makes this import fail.

    from .widget import PaintWidget

    viewer = napari.Viewer(title="paddle-gcn")
    widget = PaintWidget(viewer)
    viewer.window.add_dock_widget(widget, name=_TITLE, area="right")
    widget.show_painting(painting)
    napari.run()


def _require_qt() -> None:
    """Qt aborts the process if it cannot open a window, so another process tries first."""
    command = [sys.executable, "-c", _PROBE]
    probe = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if probe.returncode:
        lines = probe.stderr.strip().splitlines() or ["no reason"]
        reason = lines[-1] if lines[0].startswith("Traceback") else lines[0]
        raise ValueError(
            f"Qt cannot open a window ({reason}); it needs a screen, the napari extra, and on "
            "Linux the libraries that docs/painting.md lists"
        )
