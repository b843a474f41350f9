"""Interactive segmentation: paint labels in napari, see the map, and correct it."""

import argparse
import os
import sys

from ..extras import require_extra
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    files = "Scenes, a folder of scenes, or a folder that Save wrote. The default is a sample."
    add("files", nargs="*", metavar="FILE", help=files)
    add("--bands", action="store_true", help="Take the files as the bands of one scene.")
    nodata = "The value of missing pixels, if the scene's file declares none."
    add("--nodata", type=float, metavar="N", help=nodata)


def run(args: argparse.Namespace) -> int:
    require_extra("napari", "napari", "qtpy")
    _require_screen()
    start_paddle(args)
    from ..painting.opening import open_painting
    from ..painting.viewer.launch import show

    show(open_painting(args.files, args.bands, args.nodata))
    return 0


def _require_screen() -> None:
    has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
    if sys.platform == "linux" and not has_screen:
        raise ValueError(
            "painting needs a screen, and DISPLAY is not set; run it on a desktop or over "
            "ssh -X, or give a file of labels to train-pixels"
        )
