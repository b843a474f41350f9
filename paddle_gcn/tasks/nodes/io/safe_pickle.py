"""Read Planetoid's pickles, which hold numeric arrays, CSR matrices and a dict of lists.

Each name that a file may use maps to a stand-in that can do nothing else.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ....data.reading import require_fits


class _Matrix:
    """Receives a CSR matrix's attributes, so that SciPy sees them only once they are checked."""

    def checked(self) -> sparse.csr_array:
        state = vars(self)
        matrix = sparse.csr_array(
            (state["data"], state["indices"], state["indptr"]), state["_shape"]
        )
        matrix.check_format(full_check=True)
        return matrix


def _numeric_dtype(name: str, *flags: object) -> np.dtype:
    if np.dtype(name).kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {name!r}, not of numbers")
    return np.dtype(name, copy=True)


_STAND_INS: dict[str, Any] = {
    "numpy.dtype": _numeric_dtype,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(_bytes(data), dtype).item(),
    "scipy.sparse.csr.csr_matrix": _Matrix,
    "collections.defaultdict": lambda *_: {},
    "builtins.list": None,
    "builtins.object": None,
    "copyreg._reconstructor": lambda *_: _Matrix(),
    "_codecs.encode": lambda text, _: _bytes(text),
}
_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg"}


def _bytes(data: str | bytes) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else data


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{_RENAMED.get(module, module).replace('._', '.')}.{name}"
        if key not in _STAND_INS:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return _STAND_INS[key]


def load_pickle(path: Path) -> Any:
    require_fits(path, path.stat().st_size)
    try:
        with path.open("rb") as file:
            content = _Unpickler(file, encoding="latin1").load()
        return content.checked() if isinstance(content, _Matrix) else content
    except Exception as error:  # A damaged pickle can raise anything.
        raise ValueError(f"{path} is refused: {error}; download it again") from error
