"""Features have names, so that new data can be matched to what a network was trained on.

A column of a one-hot code is named `COLUMN=VALUE`.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..notices import note, some_of


def require_features(source: str, features: Any, nodes: int, channels: int) -> None:
    if features.shape != (nodes, channels) or not channels:
        raise ValueError(f"{source} needs [{nodes}, C] features, got {list(features.shape)}")
    if not np.isfinite([features.min(), features.max()]).all():
        raise ValueError(f"{source} has a feature that is NaN or infinite")


def require_names(source: str, names: Sequence[str] | None, channels: int) -> None:
    if names and (len(names) != channels or len(set(names)) != channels):
        raise ValueError(f"{source} needs a name of its own for each of its {channels} features")


def matching(
    source: str, given: Sequence[str] | None, count: int, wanted: Sequence[str] | None, needed: int
) -> sparse.csr_array | None:
    """The `[count, needed]` matrix that puts given features in the wanted order, if they differ."""
    if given == [] and wanted:
        raise ValueError(f"{source} lacks features that the run was trained on: {some_of(wanted)}")
    if not (given and wanted):
        if count != needed:
            raise ValueError(f"{source} has {count} features, and the run was trained on {needed}")
        if given:
            note("the run has no names for its features, so they are matched by position")
        return None
    if list(given) == list(wanted):
        return None
    exact = {name: place for place, name in enumerate(given)}
    loose = {_key(name): place for place, name in enumerate(given)}
    found = np.array([exact.get(name, loose.get(_key(name), -1)) for name in wanted])
    columns = {_key(name.partition("=")[0]) for name in given if "=" in name}
    absent = [wanted[place].partition("=") for place in np.flatnonzero(found < 0).tolist()]
    missing = [name for name, is_code, _ in absent if not is_code or _key(name) not in columns]
    if missing:
        names = some_of(list(dict.fromkeys(missing)))
        raise ValueError(f"{source} lacks features that the run was trained on: {names}")
    if unused := [given[place] for place in np.setdiff1d(np.arange(count), found)]:
        note(f"left out, since the run was not trained on them: {some_of(unused)}")
    kept = np.flatnonzero(found >= 0)
    return sparse.csr_array((np.ones(len(kept), np.float32), (found[kept], kept)), (count, needed))


def _key(name: str) -> str:
    """A column's case and spaces make no difference, nor does a value's case."""
    column, sign, value = name.casefold().partition("=")
    return re.sub(r"[\s_]", "", column) + sign + value
