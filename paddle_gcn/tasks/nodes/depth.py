"""The depth study, which tells over-smoothing from a failure to train by measuring Âᵏ X itself."""

import numpy as np
from scipy import sparse

from .batch_loaders import FullGraphLoader
from .data import NodeData

_MOST_SPARSE_COLUMNS = 2048
_RIDGES = (
    1e-6,
    1e-4,
    1e-2,
    1.0,
)  # Ridge penalties, relative to the largest squared singular value.


def study_depth(data: NodeData, batch_loader: FullGraphLoader) -> dict[str, float]:
    """The Dirichlet energy of a network's outputs, and the energy and accuracy of Âᵏ X."""
    depth = batch_loader.network.spec.depth
    a_hat = batch_loader.graph.renormalized()
    x = batch_loader.x
    smoothed = x[:, :_MOST_SPARSE_COLUMNS].toarray() if sparse.issparse(x) else x.numpy()
    for _ in range(depth):
        smoothed = a_hat @ smoothed
    return {
        "depth": depth,
        "energy": _dirichlet_energy(batch_loader.outputs().astype(float), a_hat),
        "smoothing_energy": _dirichlet_energy(smoothed, a_hat),
        "smoothing_accuracy": _linear_probe_accuracy(smoothed, data),
    }


def _linear_probe_accuracy(h: np.ndarray, data: NodeData) -> float:
    """The best validation accuracy of ridge regression, whose closed form cannot fail to train."""
    train = np.asarray(data.train)
    validation = np.asarray(data.validation)
    h = h - h[train].mean(axis=0)
    targets = np.eye(len(data.class_names))[data.labels[train]]
    prior = targets.mean(axis=0)
    u, s, vt = np.linalg.svd(h[train], full_matrices=False)
    projected = h[validation] @ vt.T

    accuracies = []
    for ridge in _RIDGES:
        gains = s / (s**2 + ridge * s[0] ** 2 + 1e-300)
        scores = prior + (projected * gains) @ (u.T @ targets)
        is_correct = scores.argmax(axis=1) == data.labels[validation]
        accuracies.append(float(is_correct.mean()))
    return max(accuracies)


def _dirichlet_energy(h: np.ndarray, a_hat: sparse.csr_array) -> float:
    """tr(Hᵀ (I − Â) H), divided by tr(Hᵀ H) so that it does not depend on the scale of H."""
    return float(np.vdot(h, h - a_hat @ h) / max(np.vdot(h, h), 1e-300))
