"""Regions and spreading, against plain formulas."""

import numpy as np
import pytest
from helpers import close, tensor
from hypothesis import given
from hypothesis import strategies as st

from paddle_gcn.ops.kernels.images.scenes import spread
from paddle_gcn.ops.regions import find_regions


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([0.5, 25, 1000]), st.integers(0, 99))
def test_spreading_solves_its_equation(height, width, strength, seed):
    rng, numbers = np.random.default_rng(seed), np.arange(height * width).reshape(height, width)
    values, trust = rng.random((3, height, width)), rng.choice([1.0, 1, 1, 1e4], (3, height, width))
    right, down = (
        strength * rng.random(shape) for shape in (numbers[:, 1:].shape, numbers[1:].shape)
    )
    a = np.zeros((numbers.size,) * 2)
    a[numbers[:, 1:], numbers[:, :-1]], a[numbers[1:], numbers[:-1]] = right, down
    laplacian = np.diag((a + a.T).sum(axis=1)) - a - a.T
    expected = [
        np.linalg.solve(np.diag(c.ravel()) + laplacian, (c * p).ravel()).reshape(p.shape)
        for p, c in zip(values, trust, strict=True)
    ]
    arrays = (each.astype(np.float32) for each in (values, trust, right, down))
    close(spread(*arrays, steps=int(20 * strength**0.5) + 9), expected, 2e-3)


@pytest.mark.parametrize(("shape", "side"), [((13, 22), 4), ((3, 9), 8), ((1, 1), 4)])
def test_regions_are_those_of_the_plain_recipe(shape, side, path, rng):
    places = np.indices(shape).reshape(2, -1).T
    places = places[(rng.random(len(places)) < 0.8) | (np.arange(len(places)) == 0)]
    x, guide = (rng.normal(size=(len(places), width)).astype("f") for width in (3, 2))
    points, cells = np.c_[guide, places * 2**0.5 / side], list(map(tuple, places // side))
    for _ in range(3):
        centres = {cell: points[[cell == c for c in cells]].mean(axis=0) for cell in set(cells)}
        cells = [
            min(
                (c for c in centres if abs(np.add(c, 0.5) * side - 0.5 - place).max() < side),
                key=lambda c: np.square(centres[c] - point).sum(),  # noqa: B023
            )
            for place, point in zip(places, points, strict=True)
        ]
    found = find_regions(tensor(x), tensor(guide), places, side)
    rows, columns = np.divmod(found.members.numpy(), int(found.columns))
    assert list(zip(rows - 1, columns - 1, strict=True)) == cells
    together = np.array([[a == b for a in cells] for b in cells])
    close(found.means.numpy()[found.members.numpy()], together @ x / together.sum(1)[:, None], 1e-5)
