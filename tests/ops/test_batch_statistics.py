"""The batch norm's mean and variance, on values that cancel digits in float32."""

import numpy as np
import paddle
import pytest

from paddle_gcn.ops.normalise import Moments, normalise


def assert_statistics_of_float64(x, tolerance=1e-5):
    channels = x.shape[1]
    mean = paddle.zeros([channels], x.dtype.name)
    variance = paddle.zeros_like(mean)
    scale = paddle.ones_like(mean)
    normalise(paddle.to_tensor(x), scale, 0 * scale, None, Moments(mean, variance, True))
    exact = x.astype(np.float64)
    np.testing.assert_allclose(10 * variance.numpy(), exact.var(axis=0), rtol=tolerance)
    np.testing.assert_allclose(10 * mean.numpy(), exact.mean(axis=0), rtol=tolerance)


@pytest.mark.parametrize("rows", [[0], [1], [8], [64], [0, 1, 2], [50_048], [-1], slice(0, 64)])
def test_outliers_may_lie_anywhere(rows, path, rng):
    x = rng.normal(1.3, 0.01, (100_003, 3)).astype(np.float32)
    x[rows] = 260_000.1
    assert_statistics_of_float64(x)


@pytest.mark.parametrize("shape", [(2, 1), (63, 5), (65, 17), (1000, 33), (100_003, 4)])
@pytest.mark.parametrize("offset", [10, 1e3, -1e6])
def test_an_offset_costs_no_digits(shape, offset, path, rng):
    assert_statistics_of_float64(rng.normal(offset, 1, shape).astype(np.float32))


def test_float64_keeps_its_own_precision(path, rng):
    x = rng.normal(1.3, 0.01, (100_003, 3))
    x[0] = 1e9
    assert_statistics_of_float64(x, 1e-10)
