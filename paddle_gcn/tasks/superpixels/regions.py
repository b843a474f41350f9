"""Images as graphs of SLIC superpixels (regions), built as by Dwivedi et al. (2020)."""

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
_CHUNK = 250  # Images for each job. Below two chunks, workers and a cache do not pay off.
_VERSION = 1  # Of the cache. Change it with the method.


class _Method(NamedTuple):
    first_try: int
    most_regions: int
    compactness: float


# By the number of channels.
_METHODS = {
    1: _Method(first_try=95, most_regions=75, compactness=0.25),
    3: _Method(first_try=200, most_regions=150, compactness=10.0),
}


class SuperpixelGraphs(NamedTuple):
    """The graphs of n images, each padded to R nodes, the largest allowed number of regions."""

    features: np.ndarray  # [n, R, C + 2]: the mean colour, and the centroid in 0..1.
    neighbours: np.ndarray  # [n, R, 8] node indices, padded with −1.
    counts: np.ndarray  # [n]: the number of regions in each image.

    def batch(
        self, chosen: list[int] | slice, transforms: np.ndarray | None = None
    ) -> tuple[np.ndarray, Graph]:
        """The chosen graphs as one batch. `[n, 2, 3]` affine transforms move their centroids."""
        features = self.features[chosen].copy()
        counts = self.counts[chosen]
        max_regions = features.shape[1]
        if transforms is not None:  # They act about the centre of the image.
            moved = (features[..., -2:] - 0.5) @ transforms[:, :, :2].swapaxes(1, 2)
            features[..., -2:] = moved + transforms[:, None, :, 2] + 0.5
        is_region = np.arange(max_regions) < counts[:, None]
        x = features[is_region]
        positions = x[:, -2:] * np.float32(max_regions**0.5)

        # Shift each image's node indices by the number of nodes before it in the batch.
        local = self.neighbours[chosen][is_region]
        offsets = (counts.cumsum() - counts).repeat(counts)
        neighbours = np.where(local < 0, -1, local + offsets[:, None])
        return x, of_neighbours(neighbours, counts, positions)


def superpixel_graph(image: Any) -> tuple[np.ndarray, Graph]:
    """An image as `(x, graph)`: at most 75 grey or 150 colour regions, each with 8 neighbours.

    x is `[N, C + 2]`: a region's mean colour in 0..1, and the row and column of its centroid,
    divided by the longer side. `graph.positions` has the centroids again, scaled so that regions
    lie about 1 apart. It needs no Paddle.

    Args:
        image: `[H, W]`, `[H, W, 1]` or `[H, W, 3]` bytes, such as those of `prepare_picture`.

    >>> x, graph = superpixel_graph(pg.prepare_picture("seven.png"))
    >>> x.shape[1], graph.num_nodes <= 75, graph.num_edges == 8 * graph.num_nodes
    (3, True, True)
    """
    return _segmented(np.atleast_3d(as_array(image))[None]).batch([0])


def segment(image: np.ndarray) -> np.ndarray:
    """The `[H, W]` region of each pixel. SLIC is asked for fewer until it gives few enough."""
    method = _method(image[None])
    tried_seeds = []
    for wanted in range(method.first_try, 0, -1):
        seeds = regular_grid((1, *image.shape[:2]), wanted)
        if seeds in tried_seeds:
            continue  # The same grid of seeds would give the same regions.
        tried_seeds.append(seeds)
        regions = slic(
            image / 255, n_segments=wanted, compactness=method.compactness, start_label=0
        )
        if regions.max() < method.most_regions:
            break
    return np.unique(regions, return_inverse=True)[1].reshape(image.shape[:2])


def superpixel_graphs(images: np.ndarray, workers: int, progress: bool) -> SuperpixelGraphs:
    """The graphs of all images. A large set is segmented in parallel, and cached on disk."""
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
    shows_bar = progress and sys.stderr.isatty()
    results = tqdm(jobs, total=len(chunks), leave=False, disable=not shows_bar)
    regions = SuperpixelGraphs(*map(np.concatenate, zip(*results, strict=True)))
    content = io.BytesIO()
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
    max_regions = _method(images).most_regions
    count, height, width, channels = images.shape
    graphs = SuperpixelGraphs(
        features=np.zeros((count, max_regions, channels + 2), np.float32),
        neighbours=np.full((count, max_regions, NEIGHBOURS), -1, np.int16),
        counts=np.zeros(count, int),
    )
    # The row and column of each pixel's centre, with the image centred in a unit square.
    side = max(height, width)
    margins = [[(side - height) / 2], [(side - width) / 2]]
    coordinates = (np.indices((height, width)).reshape(2, -1) + 0.5 + margins) / side
    for index, image in enumerate(images):
        regions = segment(image).ravel()
        colours = image.reshape(-1, channels).T / 255
        sums = np.array([np.bincount(regions, values) for values in (*colours, *coordinates)])
        means = sums / np.bincount(regions)
        nearest = nearest_by_tree(means[-2:].T, NEIGHBOURS)
        num_regions, num_neighbours = nearest.shape
        graphs.counts[index] = num_regions
        graphs.features[index, :num_regions] = means.T
        graphs.neighbours[index, :num_regions, :num_neighbours] = nearest
    return graphs
