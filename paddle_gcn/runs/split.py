"""A run's stored split, which keeps its training examples out of any later test.

An example is one file, row, node or graph. It must be recognized even if it has since been moved,
renamed, reordered, relabelled or edited, and even if other examples have the same content.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data import digests
from .folder import Arrays

# The role of an example. NEW is for one that the stored split does not have.
TRAIN, VALIDATION, TEST, UNUSED, NEW = range(5)

_MOST_COPIES = 2  # Content that a data set has more often may also turn up elsewhere by chance.


class Identities(NamedTuple):
    """Hashes that tell the examples of a data set apart. Each array has one for each example."""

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
        is_rare = _count_copies(stored.contents) <= _MOST_COPIES
        is_related = is_own_data or _are_related(stored, given, is_rare)
        if not is_related:
            matching.is_unmatched &= is_rare
        matching.pair(_by_name_and_content(stored), _by_name_and_content(given))
        matching.pair(_by_context(stored), _by_context(given))
        matching.pair_with_all(stored.contents, given.contents)
        if is_related and stored.has_names and given.has_names:  # An edited file or node.
            matching.pair(stored.names, given.names)
        return matching.given_roles


def was_seen(roles: np.ndarray) -> np.ndarray:
    """Validation examples count too, since they chose the epoch or the model."""
    return roles <= VALIDATION


class _Matching:
    """Matches given examples to stored ones. Each pass uses a weaker key than the last."""

    def __init__(self, roles: np.ndarray, count: int) -> None:
        self._roles = roles
        self.is_unmatched = np.ones(len(roles), bool)  # For each stored example.
        self.given_roles = np.full(count, NEW, np.int8)  # For each given one.

    def pair(self, stored_keys: np.ndarray, given_keys: np.ndarray) -> None:
        """Match one to one by equal keys, so that copies stay separate examples."""
        stored = self._unmatched_examples()
        given = np.flatnonzero(self.given_roles == NEW)
        _, stored_indices, given_indices = np.intersect1d(
            _with_copy_number(stored_keys[stored]),
            _with_copy_number(given_keys[given]),
            return_indices=True,
        )
        self.given_roles[given[given_indices]] = self._roles[stored[stored_indices]]
        self.is_unmatched[stored[stored_indices]] = False

    def pair_with_all(self, stored_keys: np.ndarray, given_keys: np.ndarray) -> None:
        """Match every given example with a stored key, and not only the first.

        If it is unclear which of several copies was trained on, all of them count as trained on.
        """
        stored = self._unmatched_examples()
        keys, first = np.unique(stored_keys[stored], return_index=True)
        given = np.flatnonzero((self.given_roles == NEW) & np.isin(given_keys, keys))
        role_of_key = self._roles[stored[first]]
        self.given_roles[given] = role_of_key[np.searchsorted(keys, given_keys[given])]
        self.is_unmatched &= ~np.isin(stored_keys, given_keys[given])

    def _unmatched_examples(self) -> np.ndarray:
        """The stored examples that have no match yet, with the training examples first."""
        examples = np.flatnonzero(self.is_unmatched)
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
    given_keys = _with_copy_number(_by_context(given))
    stored_keys = _with_copy_number(_by_context(stored))
    renamed = np.isin(given_keys, stored_keys).sum()
    return bool(unchanged >= 0.75 * fewer or distinctive >= 0.5 * fewer or renamed >= 0.9 * more)


def _with_copy_number(keys: np.ndarray) -> np.ndarray:
    """Distinct keys for the first, the second and each later copy of a key."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    numbers = np.empty(len(keys), np.uint64)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return digests.combined(keys, numbers)


def _count_copies(keys: np.ndarray) -> np.ndarray:
    """How often each key occurs."""
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]
