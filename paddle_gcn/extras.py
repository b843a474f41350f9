"""Checks of the optional dependencies, and of the installed Paddle."""

import importlib.util
import logging
import sys
from importlib import metadata


def require_extra(extra: str, *modules: str) -> None:
    if extra == "onnx" and sys.platform == "win32":
        raise ValueError("paddle2onnx does not load on Windows; export on Linux, or in WSL")
    if extra == "napari" and sys.version_info < (3, 11):
        raise ValueError("napari needs Python 3.11 or later; paint with 3.11 to 3.13")
    for module in modules:
        if importlib.util.find_spec(module) is None:
            if module == "paddle2onnx" and sys.version_info >= (3, 13):
                raise ValueError(
                    "paddle2onnx has no wheel for Python 3.13; export with 3.10 to 3.12"
                )
            raise ValueError(f'{module} is missing; in the checkout run pip install ".[{extra}]"')


def warn_of_two_paddles() -> None:
    """The CPU and GPU packages share the folder `paddle`, so one overwrites the other."""
    has_cpu_build = any(metadata.distributions(name="paddlepaddle"))
    if has_cpu_build and any(metadata.distributions(name="paddlepaddle-gpu")):
        logging.getLogger("paddle_gcn").warning(
            "paddle_gcn: both paddlepaddle and paddlepaddle-gpu are installed, and one has "
            "overwritten the other. To use the GPU, run `pip uninstall -y paddlepaddle "
            "paddlepaddle-gpu`, and then install paddlepaddle-gpu again"
        )
