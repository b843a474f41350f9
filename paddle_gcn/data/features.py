"""Features have names, so that new data can be matched to what a network was trained on."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..notices import note, some_of

FeatureMatrix: TypeAlias = np.ndarray | sparse.csr_array

Kind = list[str] | int | None
"""What a column holds: these categories, a vector of this length, or (None) one number."""


def names_of(column: str, kind: Kind) -> list[str]:
    """The names of the features that a column becomes."""
    if kind is None:
        return [column]
    if isinstance(kind, int):
        return [f"{column}[{index}]" for index in range(kind)]
    return [f"{column}={category}" for category in kind]


class Origin(NamedTuple):
    """Where a feature comes from."""

    column: str
    component: str  # The category, or the index in a vector. It is empty for a plain number.


class FeatureSchema(NamedTuple):
    """The features of a data set or of a run. A name that is from no column is a column itself."""

    width: int
    names: list[str] | None
    columns: dict[str, Kind]

    def origins(self) -> dict[str, Origin]:
        """The origin of each feature, by its name."""
        known = {}
        for column, kind in self.columns.items():
            if not kind:
                continue
            for index, name in enumerate(names_of(column, kind)):
                component = kind[index].casefold() if isinstance(kind, list) else f"{index}/{kind}"
                known[name] = Origin(column, component)
        return {name: known.get(name) or Origin(name, "") for name in self.names or ()}

    def kinds(self) -> dict[str, Kind]:
        """The kind of each column, which says how to read it in new data."""
        return {column: self.columns.get(column) for column, _ in self.origins().values()}

    def categorical_columns(self) -> set[str]:
        return {column for column, kind in self.kinds().items() if isinstance(kind, list)}


def require_features(source: str, features: FeatureMatrix, nodes: int, channels: int) -> None:
    if features.shape != (nodes, channels) or not channels:
        raise ValueError(f"{source} needs [{nodes}, C] features, got {list(features.shape)}")
    if not np.isfinite([features.min(), features.max()]).all():
        raise ValueError(f"{source} has a feature that is NaN or infinite")


def require_names(source: str, names: Sequence[str] | None, channels: int) -> None:
    if names and (len(names) != channels or len(set(names)) != channels):
        raise ValueError(f"{source} needs a unique name for each of its {channels} features")


def paired(given: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """Map given names to wanted ones: exactly, or else uniquely up to case and spaces."""
    pairs = {name: name for name in set(given) & set(wanted)}
    spare_given = _by_key(name for name in given if name not in pairs)
    spare_wanted = _by_key(name for name in wanted if name not in pairs)
    for key, names in spare_given.items():
        alike = spare_wanted.get(key, [])
        if len(names) == len(alike) == 1:
            pairs[names[0]] = alike[0]
    return pairs


def matching(source: str, given: FeatureSchema, wanted: FeatureSchema) -> sparse.csr_array | None:
    """The 0/1 matrix M for which `features @ M` has the wanted columns, or None if they match."""
    if given.names is None or not wanted.names:
        if given.width != wanted.width:
            problem = f"has {given.width} features, and the run was trained on {wanted.width}"
            raise ValueError(f"{source} {problem}")
        if given.names:
            note("the run has no names for its features, so they are matched by position")
        return None
    if list(given.names) == wanted.names:
        return None

    given_origins = given.origins()
    wanted_origins = wanted.origins()
    wanted_column_of = paired(given.kinds(), wanted.kinds())
    index_by_name = {name: index for index, name in enumerate(given_origins)}
    index_by_origin = {
        (wanted_column_of.get(origin.column), origin.component): index
        for index, origin in enumerate(given_origins.values())
    }
    # For each wanted feature, its index among the given ones, or −1.
    indices = np.array(
        [
            index_by_name.get(name, index_by_origin.get(origin, -1))
            for name, origin in wanted_origins.items()
        ]
    )

    # New data need not have every category of a column, but it must have the column.
    present = {wanted_column_of.get(column) for column in given.categorical_columns()}
    present |= {origin.column for name, origin in wanted_origins.items() if name in given_origins}
    may_be_incomplete = wanted.categorical_columns() & present
    incomplete = dict.fromkeys(
        origin.column
        for origin, index in zip(wanted_origins.values(), indices, strict=True)
        if index < 0
    )
    missing = [column for column in incomplete if column not in may_be_incomplete]
    if missing:
        raise ValueError(f"{source} lacks features that the run was trained on: {some_of(missing)}")
    unused = [given.names[index] for index in np.setdiff1d(np.arange(len(given_origins)), indices)]
    if unused:
        reason = "the run was not trained on them"
        note(f"these features are left out, since {reason}: {some_of(unused)}")

    matched = np.flatnonzero(indices >= 0)
    ones = np.ones(len(matched), np.float32)
    return sparse.csr_array((ones, (indices[matched], matched)), shape=(given.width, wanted.width))


def _by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """Group names up to case and spaces. Unlike in `plain_name`, a+b differs from a-b."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(re.sub(r"[\s_]", "", name.casefold()), []).append(name)
    return groups
