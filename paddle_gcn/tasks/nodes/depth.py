"""Tell over-smoothing from a failure to train, by what is left of the features in Âᵏ X."""

from typing import Any

import numpy as np
from scipy import sparse

from .batch_loaders import OnNodes
from .data import NodeData

_MOST_SPARSE_COLUMNS = 2048
_RIDGES = 1e-6, 1e-4, 1e-2, 1.0  # Times the largest squared singular value.


def study_depth(data: NodeData, batch_loader: OnNodes) -> dict[str, float]:
    depth, a_hat, x = (
        batch_loader.network.spec.depth,
        batch_loader.graph.renormalized(),
        batch_loader.x,
    )
    smoothed = x[:, :_MOST_SPARSE_COLUMNS].toarray() if sparse.issparse(x) else x.numpy()
    for _ in range(depth):
        smoothed = a_hat @ smoothed
    return {
        "depth": depth,
        "energy": _energy(batch_loader.outputs().astype(float), a_hat),
        "smoothing_energy": _energy(smoothed, a_hat),
        "smoothing_accuracy": _linear_accuracy(smoothed, data),
    }


def _linear_accuracy(h: np.ndarray, data: NodeData) -> float:
    """The validation accuracy of ridge regression, which has no training that could fail."""
    train, validation = np.asarray(data.train), np.asarray(data.validation)
    h, targets = h - h[train].mean(axis=0), np.eye(len(data.class_names))[data.labels[train]]
    u, s, vt = np.linalg.svd(h[train], full_matrices=False)
    prior, projected = targets.mean(axis=0), h[validation] @ vt.T
    gains = (s / (s**2 + ridge * s[0] ** 2 + 1e-300) for ridge in _RIDGES)
    scores = (prior + projected * gain @ (u.T @ targets) for gain in gains)
    return max(float((each.argmax(axis=1) == data.labels[validation]).mean()) for each in scores)


def _energy(h: np.ndarray, a_hat: Any) -> float:
    """The Dirichlet energy tr(Hᵀ (I − Â) H), over tr(Hᵀ H) so that the scale drops out."""
    return float(np.vdot(h, h - a_hat @ h) / max(np.vdot(h, h), 1e-300))
