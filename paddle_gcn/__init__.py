"""Graph convolution for PaddlePaddle 3. Only `__all__` and `plotting` are public."""

from typing import Any

import lazy_loader

__version__ = "0.2.0"

# `__init__.pyi` lists the names. They load on first use, so that the command's help and graph code
# need not wait for Paddle.
_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "plotting"]  # A star import loads no matplotlib.


def __getattr__(name: str) -> Any:
    value = _load(name)
    globals()[name] = value  # The next access then skips this function.
    return value


def __dir__() -> list[str]:
    return __all__
