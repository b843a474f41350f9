"""A graph's edges with their weights and features, which always move together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class EdgeList(NamedTuple):
    ends: np.ndarray  # [2, E] int32: sources, targets.
    weights: np.ndarray
    features: np.ndarray | None = None

    def take(self, chosen: np.ndarray | slice) -> EdgeList:
        features = None if self.features is None else self.features[chosen]
        return EdgeList(np.ascontiguousarray(self.ends[:, chosen]), self.weights[chosen], features)

    def merged(self) -> EdgeList:
        """Without edges of weight 0. Repeats add their weights to the first of them."""
        edges = self if self.weights.all() else self.take(self.weights != 0)
        keys = _keys(*edges.ends)
        if np.diff(np.sort(keys)).all():
            return edges
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        if edges.features is not None:
            differs = (edges.features != edges.features[firsts[kinds]]).any(axis=1)
            if differs.any():
                source, target = edges.ends[:, differs.argmax()]
                raise ValueError(
                    f"the edge {source} → {target} is repeated with different edge_features, but "
                    "repeated edges merge into one; give it once, with the features combined"
                )
        order = np.argsort(firsts)
        weights = np.bincount(kinds, edges.weights)[order]
        return edges.take(firsts[order])._replace(weights=weights)

    def symmetrized(self) -> EdgeList:
        """These edges with the larger weight of the two directions, then the missing reverses."""
        if not len(self.weights):
            return self
        keys, reverse_keys = _keys(*self.ends), _keys(*self.ends[::-1])
        order, reverse_order = np.argsort(keys), np.argsort(reverse_keys)
        places = np.searchsorted(keys[order], reverse_keys[reverse_order])
        reverses = np.empty_like(order)
        reverses[reverse_order] = order[places.clip(max=len(keys) - 1)]
        has_reverse = keys[reverses] == reverse_keys
        weights = np.maximum(self.weights, self.weights[reverses] * has_reverse)
        lone = self.take(~has_reverse)
        return concatenate([self._replace(weights=weights), lone._replace(ends=lone.ends[::-1])])


def concatenate(parts: list[EdgeList]) -> EdgeList:
    features = [part.features for part in parts if part.features is not None]
    if features and (len(features) < len(parts) or len({f.shape[1] for f in features}) > 1):
        raise ValueError("the graphs of a batch need edge_features of one width, or none at all")
    return EdgeList(
        np.concatenate([part.ends for part in parts], axis=1),
        np.concatenate([part.weights for part in parts]),
        np.concatenate(features) if features else None,
    )


def _keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return targets.astype(np.int64) << 32 | sources
