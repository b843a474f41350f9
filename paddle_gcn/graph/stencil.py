"""Recognise an operator that applies the same 3×3 stencil at every pixel of a grid.

Only the matrix entries are examined, so `grid_graph`, a custom adjacency and a given Â all qualify.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from .operator import Operator

_CENTRE = 4  # The index of the middle one of the kernel's nine weights ("taps"), row by row.
# The powers of the degree at the source and at the target: a sum, a mean, and D^-1/2 · D^-1/2.
_NORMALIZATIONS = (0.0, 0.0), (0.0, -1.0), (-0.5, -0.5)


class Stencil(NamedTuple):
    """Sₖ X = target_scale ⊙ (tapsₖ ⋆ (source_scale ⊙ X)) + diagonalₖ X, with zeros off the grid."""

    height: int
    width: int
    taps: np.ndarray  # [K, 3, 3]
    diagonal: np.ndarray  # [K]
    source_scale: np.ndarray | None  # [H, W]. None stands for ones.
    target_scale: np.ndarray | None


class _Entries(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    terms: np.ndarray
    values: np.ndarray


def stencil_of(operator: Operator, tolerance: float) -> Stencil | None:
    """The stencil that gives every entry to within a relative `tolerance`, if there is one."""
    key = "stencil", tolerance
    return operator.cached(key, _find, operator, tolerance) or None


def _find(operator: Operator, tolerance: float) -> Stencil | tuple[()]:
    """The stencil, or an empty tuple if there is none, since the cache does not keep None."""
    edges = operator.edges
    num_nodes = operator.num_targets
    if edges.num_sources != num_nodes or not edges.count:
        return ()
    steps = edges.sources - edges.targets // operator.terms
    if len(np.unique(steps[:1000])) > 9:  # A quick test that rules out most other graphs.
        return ()
    matrix = operator.to_matrix().tocoo()
    targets, terms = np.divmod(matrix.row, operator.terms)
    entries = _Entries(matrix.col, targets, terms, matrix.data)
    for width, taps in _layouts(entries, num_nodes):
        shape = operator.terms, num_nodes // width, width
        for has_diagonal, powers in product((False, True), _NORMALIZATIONS):
            stencil = _fit(entries, taps, shape, has_diagonal, powers, tolerance)
            if stencil is not None:
                return stencil
    return ()


def _layouts(entries: _Entries, num_nodes: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each width at which all entries join adjacent pixels, and the tap of each entry."""
    longest = int(abs(entries.sources - entries.targets).max(initial=0))
    if longest == 0:
        return
    for width in (longest, longest - 1, longest + 1):  # A step down, or along either diagonal.
        if width == 0 or num_nodes % width:
            continue
        down = entries.sources // width - entries.targets // width
        across = entries.sources % width - entries.targets % width
        if abs(down).max() <= 1 and abs(across).max() <= 1:
            yield width, 3 * down + across + _CENTRE


def _fit(
    entries: _Entries,
    taps: np.ndarray,
    shape: tuple[int, int, int],
    has_diagonal: bool,
    powers: tuple[float, float],
    tolerance: float,
) -> Stencil | None:
    """Try one normalization. With `has_diagonal`, the self-loops are left out of it."""
    num_terms, height, width = shape
    is_scaled = np.ones(len(taps), bool)
    if has_diagonal:
        is_scaled[taps == _CENTRE] = False
    degrees = np.bincount(entries.targets[is_scaled], minlength=height * width).clip(1)
    source_scale, target_scale = (degrees**power for power in powers)
    scales = source_scale[entries.sources] * target_scale[entries.targets]
    unscaled = entries.values / np.where(is_scaled, scales, 1)

    slots = entries.terms * 9 + taps
    table = np.zeros(num_terms * 9)
    table[slots] = unscaled
    if not np.allclose(unscaled, table[slots], rtol=tolerance, atol=0):
        return None
    # A tap that is in use must have an entry wherever it stays on the grid.
    counts = np.bincount(slots, minlength=len(table)).reshape(-1, 3, 3)
    complete = np.outer([height - 1, height, height - 1], [width - 1, width, width - 1])
    if not ((counts == 0) | (counts == complete)).all():
        return None

    kernels = table.reshape(-1, 3, 3)
    diagonal = np.zeros(num_terms)
    if has_diagonal:
        diagonal[:] = kernels[:, 1, 1]
        kernels[:, 1, 1] = 0
    source_power, target_power = powers
    return Stencil(
        height=height,
        width=width,
        taps=kernels,
        diagonal=diagonal,
        source_scale=source_scale.reshape(height, width) if source_power else None,
        target_scale=target_scale.reshape(height, width) if target_power else None,
    )
