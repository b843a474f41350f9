"""Superpixels and Laplacian smoothing, against plain formulas."""

import numpy as np
import pytest
from helpers import close, tensor
from hypothesis import given
from hypothesis import strategies as st

from paddle_gcn.ops.kernels.images.scenes import laplacian_smoothing
from paddle_gcn.ops.regions import find_regions


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0.5, 25, 1000]), st.integers(0, 99))
def test_laplacian_smoothing_solves_its_equation(height, width, strength, seed):
    rng = np.random.default_rng(seed)
    numbers = np.arange(height * width).reshape(height, width)
    values = rng.random((3, height, width))
    trust = rng.choice([1.0, 1, 1, 1e4], (3, height, width))
    right, down = (
        strength * rng.random(shape) for shape in (numbers[:, 1:].shape, numbers[1:].shape)
    )
    a = np.zeros((numbers.size,) * 2)
    a[numbers[:, 1:], numbers[:, :-1]] = right
    a[numbers[1:], numbers[:-1]] = down
    laplacian = np.diag((a + a.T).sum(axis=1)) - a - a.T
    expected = [
        np.linalg.solve(np.diag(c.ravel()) + laplacian, (c * p).ravel()).reshape(p.shape)
        for p, c in zip(values, trust, strict=True)
    ]
    arrays = (each.astype(np.float32) for each in (values, trust, right, down))
    close(laplacian_smoothing(*arrays, steps=int(20 * strength**0.5) + 9), expected, 2e-3)


@pytest.mark.parametrize(("shape", "side"), [((13, 22), 4), ((3, 9), 8), ((1, 1), 4)])
def test_regions_equal_those_of_plain_k_means(shape, side, path, rng):
    positions = np.indices(shape).reshape(2, -1).T
    positions = positions[(rng.random(len(positions)) < 0.8) | (np.arange(len(positions)) == 0)]
    x, guide = (rng.normal(size=(len(positions), width)).astype("f") for width in (3, 2))
    points = np.c_[guide, positions * 2**0.5 / side]
    cells = list(map(tuple, positions // side))
    for _ in range(3):
        centres = {cell: points[[cell == c for c in cells]].mean(axis=0) for cell in set(cells)}
        cells = [
            min(
                (c for c in centres if abs(np.add(c, 0.5) * side - 0.5 - position).max() < side),
                key=lambda c: np.square(centres[c] - point).sum(),  # noqa: B023
            )
            for position, point in zip(positions, points, strict=True)
        ]
    found = find_regions(tensor(x), tensor(guide), positions, side)
    rows, columns = np.divmod(found.members.numpy(), int(found.columns))
    assert list(zip(rows - 1, columns - 1, strict=True)) == cells
    together = np.array([[a == b for a in cells] for b in cells])
    close(found.means.numpy()[found.members.numpy()], together @ x / together.sum(1)[:, None], 1e-5)
