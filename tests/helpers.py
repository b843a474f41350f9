"""Inputs and checks that several test files share."""

import contextlib
import gzip
import itertools
import struct
import subprocess
import sys
from pathlib import Path

import networkx
import numpy as np
import paddle
import pytest
from PIL import Image

import paddle_gcn as pg
from paddle_gcn.training import fit
from paddle_gcn.training.checkpoint import Checkpoint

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


def write_class_folders(root, data, names):
    for number, (image, label) in enumerate(zip(data.train_images, data.train_labels, strict=True)):
        (root / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.squeeze()).save(root / names[label] / f"{number}.png")
    return root


def write_club(folder):
    """Zachary's karate club, with every fourth member unlabelled."""
    folder.mkdir(parents=True)
    club = networkx.karate_club_graph()
    nodes = [f"m{n},{side if n % 4 else ''}" for n, side in club.nodes(data="club")]
    edges = [f"m{a},m{b}" for a, b in club.edges]
    (folder / "nodes.csv").write_text("\n".join(["id,label", *nodes]))
    (folder / "edges.csv").write_text("\n".join(["source,target", *edges]))
    return folder


def write_molecules(folder):
    """Forty rings and chains, in the TU format."""
    folder.mkdir(parents=True)
    graphs = [
        (networkx.cycle_graph if n % 2 else networkx.path_graph)(4 + n % 5) for n in range(40)
    ]
    parts = {
        "A": np.array(networkx.disjoint_union_all(graphs).to_directed().edges) + 1,
        "graph_indicator": np.repeat(np.arange(40) + 1, list(map(len, graphs))),
        "graph_labels": np.arange(40) % 2,
    }
    for part, table in parts.items():
        np.savetxt(folder / f"{folder.name}_{part}.txt", table, "%d", ", ")
    return folder


def redrawn(digit, rng, transparent=False):
    """A `[28, 28, 1]` digit as large dark ink, off-centre on shaded paper or on nothing."""
    size, (height, width) = rng.integers(120, 300), rng.integers(400, 700, 2)
    large = Image.fromarray(digit[..., 0]).resize((size, size), Image.Resampling.BICUBIC)
    ink = np.zeros((height, width))
    top, left = rng.integers(height - size), rng.integers(width - size)
    ink[top : top + size, left : left + size] = np.asarray(large) / 255
    if transparent:
        return Image.fromarray(np.uint8(ink[..., None] * [0, 0, 0, 255]))
    light = np.linspace(*rng.uniform(0.7, 1, 2), height)[:, None]
    light = light * np.linspace(*rng.uniform(0.7, 1, 2), width)
    paper = (1 - ink[..., None] * [0.85, 0.8, 0.55]) * light[..., None] * [250, 245, 230]
    return Image.fromarray(np.uint8((paper + rng.normal(0, 4, (height, width, 1))).clip(0, 255)))


@contextlib.contextmanager
def stopped_at(epoch, raises=True):
    """Ctrl-C in that epoch, counted through all trials, with a checkpoint after each."""

    def begin(self, *arguments):
        if next(counter) == epoch:
            raise KeyboardInterrupt
        real(self, *arguments)

    counter, real = itertools.count(1), fit._Epochs.on_epoch_begin
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit._Epochs, "on_epoch_begin", begin)
        patch.setattr(Checkpoint, "is_due", True)
        with pytest.raises(KeyboardInterrupt) if raises else contextlib.nullcontext():
            yield
