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
        """Drop edges of weight 0, and add each repeated edge's weight to its first occurrence."""
        edges = self
        if not self.weights.all():
            edges = self.take(self.weights != 0)
        keys = _keys(*edges.ends)
        if np.diff(np.sort(keys)).all():
            return edges
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        if edges.features is not None:
            differs = (edges.features != edges.features[firsts[groups]]).any(axis=1)
            if differs.any():
                source, target = edges.ends[:, differs.argmax()]
                raise ValueError(
                    f"the edge {source} → {target} is repeated with different edge_features, but "
                    "repeated edges merge into one; give it once, with the features combined"
                )
        order = np.argsort(firsts)
        weights = np.bincount(groups, edges.weights)[order]
        return edges.take(firsts[order])._replace(weights=weights)

    def symmetrized(self) -> EdgeList:
        """These edges with the larger weight of the two directions, then the missing reverses."""
        if not len(self.weights):
            return self
        keys = _keys(*self.ends)
        reverse_keys = _keys(*self.ends[::-1])
        order = np.argsort(keys)
        reverse_order = np.argsort(reverse_keys)
        indices = np.searchsorted(keys[order], reverse_keys[reverse_order])
        reverses = np.empty_like(order)
        reverses[reverse_order] = order[indices.clip(max=len(keys) - 1)]
        has_reverse = keys[reverses] == reverse_keys
        reverse_weights = np.where(has_reverse, self.weights[reverses], 0)
        existing = self._replace(weights=np.maximum(self.weights, reverse_weights))
        one_way = self.take(~has_reverse)
        return concatenate([existing, one_way._replace(ends=one_way.ends[::-1])])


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
    """One integer for each edge, which is the same only for repeats of that edge."""
    return targets.astype(np.int64) << 32 | sources
