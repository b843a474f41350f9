"""Images as graphs of SLIC regions, built as by Dwivedi et al. (2020)."""

import contextlib
import hashlib
import io
import sys
from importlib import metadata
from typing import Any, NamedTuple

import joblib
import numpy as np
from skimage.segmentation import slic
from skimage.util import regular_grid
from tqdm import tqdm

from ...checks import as_array
from ...data.sources import BAD_ARCHIVE, cache_folder
from ...files import write_atomically
from ...graph.graph import Graph, of_neighbours
from ...layers.neighbours import nearest_by_tree

NEIGHBOURS = 8
_CHUNK = 250  # Images for each job. Fewer than two chunks repay neither workers nor a cache.
_VERSION = 1  # Of the cache. Change it with the method.


class _Method(NamedTuple):
    first_try: int
    most_regions: int
    compactness: float


_METHODS = {1: _Method(95, 75, 0.25), 3: _Method(200, 150, 10.0)}


class SuperpixelGraphs(NamedTuple):
    """The graphs of many images, each padded to the most regions."""

    features: np.ndarray  # [n, most, C + 2]: the mean colour, and the centroid over the side.
    neighbours: np.ndarray  # [n, most, 8], or −1.
    counts: np.ndarray

    def batch(self, chosen: Any, maps: np.ndarray | None = None) -> tuple[np.ndarray, Graph]:
        """Some of them as one. `[n, 2, 3]` affine maps move the centroids about the centre."""
        features, counts = self.features[chosen].copy(), self.counts[chosen]
        if maps is not None:
            moved = (features[..., -2:] - 0.5) @ maps[:, :, :2].swapaxes(1, 2)
            features[..., -2:] = moved + maps[:, None, :, 2] + 0.5
        x = features[is_region := np.arange(features.shape[1]) < counts[:, None]]
        positions = x[:, -2:] * np.float32(features.shape[1] ** 0.5)
        own, firsts = self.neighbours[chosen][is_region], (counts.cumsum() - counts).repeat(counts)
        return x, of_neighbours(np.where(own < 0, -1, own + firsts[:, None]), counts, positions)


def superpixel_graph(image: Any) -> tuple[np.ndarray, Graph]:
    """An image as `(x, graph)`: at most 75 grey or 150 colour regions, each with 8 neighbours.

    x is `[N, C + 2]`: a region's mean colour in 0..1, and the row and column of its centroid over
    the longer side. `graph.positions` has the centroids again, scaled so that regions lie about 1
    apart. It needs no Paddle.

    Args:
        image: `[H, W]`, `[H, W, 1]` or `[H, W, 3]` bytes, such as those of `prepare_picture`.

    >>> x, graph = superpixel_graph(pg.prepare_picture("seven.png"))
    >>> x.shape[1], graph.num_nodes <= 75, graph.num_edges == 8 * graph.num_nodes
    (3, True, True)
    """
    return _segmented(np.atleast_3d(as_array(image))[None]).batch([0])


def segment(image: np.ndarray) -> np.ndarray:
    """The `[H, W]` region of each pixel. SLIC is asked for fewer until it gives few enough."""
    method, tried = _method(image[None]), []
    for wanted in range(method.first_try, 0, -1):
        if (seeds := regular_grid((1, *image.shape[:2]), wanted)) not in tried:  # They decide.
            tried.append(seeds)
            regions = slic(image / 255, wanted, method.compactness, start_label=0)
            if regions.max() < method.most_regions:
                break
    return np.unique(regions, return_inverse=True)[1].reshape(image.shape[:2])


def regions_of(images: np.ndarray, workers: int, progress: bool) -> SuperpixelGraphs:
    """Many images are segmented in several processes, and only once."""
    if len(images) < 2 * _CHUNK:
        return _segmented(images)
    digest = hashlib.sha256(
        f"{_VERSION} {metadata.version('scikit-image')} {images.shape}".encode()
    )
    digest.update(np.ascontiguousarray(images).data)
    path = cache_folder() / "superpixels" / f"{digest.hexdigest()[:32]}.npz"
    with contextlib.suppress(OSError, ValueError, KeyError, *BAD_ARCHIVE), np.load(path) as stored:
        return SuperpixelGraphs(*(stored[name] for name in SuperpixelGraphs._fields))
    chunks = np.split(images, range(_CHUNK, len(images), _CHUNK))
    jobs = joblib.Parallel(workers, return_as="generator")(map(joblib.delayed(_segmented), chunks))
    if progress:
        print(f"Finding the superpixels of {len(images):,} images", file=sys.stderr)
    bar = tqdm(jobs, total=len(chunks), leave=False, disable=not (progress and sys.stderr.isatty()))
    regions, content = SuperpixelGraphs(*map(np.concatenate, zip(*bar, strict=True))), io.BytesIO()
    np.savez(content, **regions._asdict())
    with contextlib.suppress(OSError):  # Without a cache, it only takes longer next time.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content.getvalue())
    return regions


def _method(images: np.ndarray) -> _Method:
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in _METHODS:
        raise ValueError(
            "superpixels need [H, W, 1] or [H, W, 3] bytes, "
            f"got {list(images.shape[1:])} of {images.dtype}"
        )
    return _METHODS[images.shape[3]]


def _segmented(images: np.ndarray) -> SuperpixelGraphs:
    most, (count, height, width, channels) = _method(images).most_regions, images.shape
    features = np.zeros((count, most, channels + 2), np.float32)
    out = SuperpixelGraphs(
        features, np.full((count, most, NEIGHBOURS), -1, np.int16), np.zeros(count, int)
    )
    side = max(height, width)
    places = (
        np.indices((height, width)).reshape(2, -1)
        + 0.5
        + [[(side - height) / 2], [(side - width) / 2]]
    ) / side
    for number, image in enumerate(images):
        regions = segment(image).ravel()
        values = [*(image.reshape(-1, channels).T / 255), *places]
        means = np.array([np.bincount(regions, each) for each in values]) / np.bincount(regions)
        nearest = nearest_by_tree(means[-2:].T, NEIGHBOURS)
        out.counts[number], features[number, : len(nearest)] = len(nearest), means.T
        out.neighbours[number, : len(nearest), : nearest.shape[1]] = nearest
    return out
