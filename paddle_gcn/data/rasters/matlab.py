"""Read one array from a MATLAB file."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import io

from ...notices import note, some_of
from ..reading import require_fits
from .base import RasterRequest
from .files import reading

if TYPE_CHECKING:
    import h5py

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


def read_matlab(path: Path, variable: str | None, wanted: RasterRequest) -> np.ndarray:
    import h5py

    with reading(path, io.matlab.MatReadError):
        is_hdf = h5py.is_hdf5(path)
        if is_hdf:  # Version 7.3, which stores the axes in reverse.
            with h5py.File(path) as file:
                own = [
                    key for key in file if isinstance(file.get(key, getlink=True), h5py.HardLink)
                ]
                sizes = {key: file[key].shape[::-1] for key in own if _is_own_array(file[key])}
        else:
            listed = io.whosmat(path)
            sizes = {key: size for key, size, kind in listed if kind.startswith(_MATLAB_NUMBERS)}
    name = _chosen_variable(path, sizes, variable, wanted)
    require_fits(path, 4 * math.prod(sizes[name]))
    with reading(path, io.matlab.MatReadError):
        if is_hdf:
            with h5py.File(path) as file:
                return file[name][()].T
        return io.loadmat(path, variable_names=[name])[name]


def _is_own_array(item: h5py.Dataset | h5py.Group) -> bool:
    """Whether it is a numeric array within this file. HDF5 can also point into other files."""
    is_numbers = hasattr(item, "is_virtual") and item.dtype.kind in "biuf"
    return is_numbers and not (item.is_virtual or item.external)


def _chosen_variable(
    path: Path, sizes: dict[str, tuple[int, ...]], variable: str | None, wanted: RasterRequest
) -> str:
    """The variable that the user named, or else the only one whose shape fits."""
    grids = [name for name, size in sizes.items() if len(size) in (2, 3) and sorted(size)[-2] > 1]
    names = [name for name in grids if wanted.band_axes(sizes[name])] or grids
    usual_ndim = 2 if wanted.is_labels else 3
    names = [name for name in names if len(sizes[name]) == usual_ndim] or names
    if variable:
        names = [name for name in grids if name == variable]
    if len(names) != 1:
        choices = some_of([f"{name} {list(sizes[name])}" for name in grids]) or "no plain array"
        raise ValueError(f"{path} holds {choices}; choose a variable, as in {path.name}:NAME")
    if len(grids) > 1 and not variable:
        role = "labels" if wanted.is_labels else "scene"
        note(f"{path}: the variable {names[0]} is read as the {role}")
    return names[0]
