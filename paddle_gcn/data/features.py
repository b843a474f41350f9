"""Features have names, so that new data can be matched to what a network was trained on."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..notices import note, some_of

Kind = list[str] | int | None
"""What a column holds: these words, one-hot; a list of so many numbers; or one number."""


def names_of(column: str, kind: Kind) -> list[str]:
    """The features that a column becomes."""
    if isinstance(kind, int):
        return [f"{column}[{place}]" for place in range(kind)]
    return [column] if kind is None else [f"{column}={value}" for value in kind]


class Features(NamedTuple):
    """Those of a data set or of a run. A name that no column accounts for is a column itself."""

    width: int
    names: list[str] | None
    columns: dict[str, Kind]

    def origins(self) -> dict[str, tuple[str, str]]:
        """The column of each feature, and which word or place of that column it stands for."""
        known = {
            name: (column, kind[place].casefold() if isinstance(kind, list) else f"{place}/{kind}")
            for column, kind in self.columns.items()
            for place, name in enumerate(names_of(column, kind) if kind else ())
        }
        return {name: known.get(name, (name, "")) for name in self.names or ()}

    def kinds(self) -> dict[str, Kind]:
        """How to read the columns of new data."""
        return {column: self.columns.get(column) for column, _ in self.origins().values()}


def require_features(source: str, features: Any, nodes: int, channels: int) -> None:
    if features.shape != (nodes, channels) or not channels:
        raise ValueError(f"{source} needs [{nodes}, C] features, got {list(features.shape)}")
    if not np.isfinite([features.min(), features.max()]).all():
        raise ValueError(f"{source} has a feature that is NaN or infinite")


def require_names(source: str, names: Sequence[str] | None, channels: int) -> None:
    if names and (len(names) != channels or len(set(names)) != channels):
        raise ValueError(f"{source} needs a name of its own for each of its {channels} features")


def paired(given: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """The wanted name for each given one: itself, or the only one alike but for case and spaces."""
    pairs = {name: name for name in set(given) & set(wanted)}
    spare_given = _by_key(name for name in given if name not in pairs)
    spare_wanted = _by_key(name for name in wanted if name not in pairs)
    for key, names in spare_given.items():
        alike = spare_wanted.get(key, [])
        if len(names) == len(alike) == 1:
            pairs[names[0]] = alike[0]
    return pairs


def matching(source: str, given: Features, wanted: Features) -> sparse.csr_array | None:
    """The matrix that puts given features in the wanted order, if they differ."""
    if given.names is None or not wanted.names:
        if given.width != wanted.width:
            problem = f"has {given.width} features, and the run was trained on {wanted.width}"
            raise ValueError(f"{source} {problem}")
        if given.names:
            note("the run has no names for its features, so they are matched by position")
        return None
    if list(given.names) == wanted.names:
        return None
    have, need = given.origins(), wanted.origins()
    renamed = paired(*({column for column, _ in each.values()} for each in (have, need)))
    by_name = {name: place for place, name in enumerate(have)}
    by_origin = {(renamed.get(c), part): place for place, (c, part) in enumerate(have.values())}
    found = np.array([by_name.get(name, by_origin.get(need[name], -1)) for name in need])
    # New data need not have every word of a column, but it must have the column.
    worded = {column for column, kind in wanted.kinds().items() if isinstance(kind, list)}
    present = {renamed.get(c) for c, kind in given.kinds().items() if isinstance(kind, list)}
    present |= {need[name][0] for name in need.keys() & have.keys()}
    absent = dict.fromkeys(c for (c, _), n in zip(need.values(), found, strict=True) if n < 0)
    if missing := [column for column in absent if column not in worded or column not in present]:
        raise ValueError(f"{source} lacks features that the run was trained on: {some_of(missing)}")
    if unused := [given.names[place] for place in np.setdiff1d(np.arange(len(have)), found)]:
        note(f"left out, since the run was not trained on them: {some_of(unused)}")
    kept, shape = np.flatnonzero(found >= 0), (given.width, wanted.width)
    return sparse.csr_array((np.ones(len(kept), np.float32), (found[kept], kept)), shape)


def _by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """Signs count here, unlike in `plain_name`: a+b is another feature than a-b."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(re.sub(r"[\s_]", "", name.casefold()), []).append(name)
    return groups
