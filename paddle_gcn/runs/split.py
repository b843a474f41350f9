"""A run's split, stored so that its examples are recognized when they are met again.

An example is one file, row, node or graph. It may since have been moved, renamed, reordered,
relabelled or edited, and others may have equal content.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data import digests
from .folder import Arrays

TRAIN, VALIDATION, TEST, UNUSED, NEW = range(5)

_MOST_COPIES = 2  # Content that a data set has more often may also turn up elsewhere by chance.


class Identities(NamedTuple):
    """Digests that tell the examples of a data set apart, with an entry for each."""

    names: np.ndarray  # Of a file's path or a node's id, or else of the row number.
    contents: np.ndarray  # Of what the network reads.
    contexts: np.ndarray  # Of what tells equal contents apart: the label, and a node's neighbours.
    has_names: bool  # If not, `names` are row numbers, which say nothing by themselves.

    def take(self, examples: np.ndarray) -> "Identities":
        return Identities(
            self.names[examples], self.contents[examples], self.contexts[examples], self.has_names
        )


@dataclass(frozen=True)
class Split:
    identities: Identities
    roles: np.ndarray  # TRAIN, VALIDATION, TEST or UNUSED for each example.

    @classmethod
    def of(
        cls, identities: Identities, train: np.ndarray, validation: np.ndarray, test: np.ndarray
    ) -> "Split":
        roles = np.full(len(identities.names), UNUSED, np.int8)
        roles[train] = TRAIN
        roles[validation] = VALIDATION
        roles[test] = TEST
        return cls(identities, roles)

    def arrays(self) -> Arrays:
        arrays = {name: np.asarray(value) for name, value in self.identities._asdict().items()}
        return arrays | {"roles": self.roles}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Split":
        names, contents, contexts, roles = (
            arrays[name] for name in ("names", "contents", "contexts", "roles")
        )
        if not names.shape == contents.shape == contexts.shape == roles.shape:
            raise ValueError("its arrays differ in length")
        return cls(Identities(names, contents, contexts, bool(arrays["has_names"])), roles)

    def roles_of(self, given: Identities, is_own_data: bool) -> np.ndarray:
        """The role that each given example had, or NEW.

        `is_own_data` says that the examples are from the run's own path. Of interchangeable
        examples, the first are taken as those that were trained on.
        """
        stored = self.identities
        matching = _Matching(self.roles, len(given.names))
        is_rare = _copies(stored.contents) <= _MOST_COPIES
        is_related = is_own_data or _are_related(stored, given, is_rare)
        if not is_related:
            matching.is_open &= is_rare
        matching.pair(_by_name_and_content(stored), _by_name_and_content(given))
        matching.pair(_by_context(stored), _by_context(given))
        matching.spread(stored.contents, given.contents)
        if is_related and stored.has_names and given.has_names:  # An edited file or node.
            matching.pair(stored.names, given.names)
        return matching.found


def was_seen(roles: np.ndarray) -> np.ndarray:
    """Validation examples count too, since they chose the epoch or the model."""
    return roles <= VALIDATION


class _Matching:
    """Accounts for stored examples with given ones, by weaker and weaker keys."""

    def __init__(self, roles: np.ndarray, count: int) -> None:
        self._roles = roles
        self.is_open = np.ones(len(roles), bool)  # For each stored example.
        self.found = np.full(count, NEW, np.int8)  # For each given one.

    def pair(self, stored_keys: np.ndarray, given_keys: np.ndarray) -> None:
        """One stored example for one given example, so that copies stay separate examples."""
        stored = self._open_examples()
        given = np.flatnonzero(self.found == NEW)
        _, stored_indices, given_indices = np.intersect1d(
            _numbered(stored_keys[stored]), _numbered(given_keys[given]), return_indices=True
        )
        self.found[given[given_indices]] = self._roles[stored[stored_indices]]
        self.is_open[stored[stored_indices]] = False

    def spread(self, stored_keys: np.ndarray, given_keys: np.ndarray) -> None:
        """Where it is unclear which of several was trained on, all count as trained on."""
        stored = self._open_examples()
        keys, first = np.unique(stored_keys[stored], return_index=True)
        given = np.flatnonzero((self.found == NEW) & np.isin(given_keys, keys))
        self.found[given] = self._roles[stored[first]][np.searchsorted(keys, given_keys[given])]
        self.is_open &= ~np.isin(stored_keys, given_keys[given])

    def _open_examples(self) -> np.ndarray:
        """Training examples come first."""
        examples = np.flatnonzero(self.is_open)
        return examples[np.argsort(self._roles[examples], kind="stable")]


def _by_name_and_content(identities: Identities) -> np.ndarray:
    return digests.combined(identities.names, identities.contents)


def _by_context(identities: Identities) -> np.ndarray:
    return digests.combined(identities.contents, identities.contexts)


def _are_related(stored: Identities, given: Identities, is_rare: np.ndarray) -> bool:
    """Whether the two are versions of one data set. Otherwise equal names mean nothing."""
    fewer, more = sorted([len(stored.names), len(given.names)])
    unchanged = np.isin(_by_name_and_content(given), _by_name_and_content(stored)).sum()
    distinctive = np.isin(given.contents, stored.contents[is_rare]).sum()
    renamed = np.isin(_numbered(_by_context(given)), _numbered(_by_context(stored))).sum()
    return bool(unchanged >= 0.75 * fewer or distinctive >= 0.5 * fewer or renamed >= 0.9 * more)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Distinct keys for the first, the second and each later copy of a key."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    numbers = np.empty(len(keys), np.uint64)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return digests.combined(keys, numbers)


def _copies(keys: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]
