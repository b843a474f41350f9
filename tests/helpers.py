"""Inputs and checks that several test files share."""

import gzip
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import paddle

import paddle_gcn as pg

ROOT = Path(__file__).parent.parent


def random_adjacency(rng, nodes, directed=True, density=0.35):
    a = rng.uniform(0.2, 2, (nodes, nodes)) * (rng.random((nodes, nodes)) < density)
    return a if directed else np.triu(a) + np.triu(a, 1).T


def tensor(array, grad=False):
    return paddle.to_tensor(array, stop_gradient=not grad)


def close(actual, expected, tolerance=1e-10):
    actual, expected = (
        a.numpy() if hasattr(a, "numpy") else np.asarray(a) for a in (actual, expected)
    )
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def parameters(layer):
    return {name: p.numpy() for name, p in layer.named_parameters()}


def toy_images(count=60, shape=(8, 6, 1)):
    """Class k is bright in the k-th third of the rows."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 3
    images = rng.integers(0, 90, (count, *shape), dtype=np.uint8)
    images[np.arange(shape[0]) * 3 // shape[0] == labels[:, None]] += 150
    return pg.ImageData("toy", images[12:], labels[12:], images[:12], labels[:12], ["a", "b", "c"])


def idx_bytes(array):
    header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_idx(folder, count=123, name="{}-{}-idx{}-ubyte.gz", side=28):
    folder.mkdir(parents=True, exist_ok=True)
    images = np.random.default_rng(0).integers(0, 256, (count, side, side))
    for split in ("train", "t10k"):
        for kind, array in (("images", images), ("labels", np.arange(count) % 10)):
            content, file = idx_bytes(array), folder / name.format(split, kind, array.ndim)
            file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return images


def python(*words, **options):
    done = subprocess.run(
        [sys.executable, *map(str, words)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def refused(result, *words):
    """A user's mistake: status 2, and one line that names the cause."""
    status, out, err = result
    assert (status, out) == (2, "")
    assert "Traceback" not in err and err.count("error:") == 1
    for word in words:
        assert word in err.strip().splitlines()[-1]
