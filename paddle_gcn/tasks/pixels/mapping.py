"""Make a segmentation map: run the network on a window, and smooth its predictions."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ...objectives import Objective
from ...ops.kernels.images.scenes import laplacian_smoothing
from . import pyramid
from .bands import SMALL_SIDE
from .io.scene import Scene
from .network import REGION_SIDES, PixelNetwork
from .presets import Choice, PixelSpec
from .windows import Window, WindowPixels, covering_windows, on_grid, tile_side, tiles

# The radius of each network's receptive field. A window needs this margin to leave no seam.
_MARGINS = {"pixel": 0, "context": 2 * max(REGION_SIDES), "texture": pyramid.MARGIN}
_CUSTOM_MARGIN = 16
_CHUNK_SIZE = 1 << 12  # With so few pixels at a time, the hidden layers stay in the CPU's cache.
_LABEL_WEIGHT = 10_000  # The entry of C at a labelled pixel. Elsewhere it is 1.

# β and ε of the edge weights exp(−β d²) + ε, where d is the distance between two pixels' guides.
# ε keeps a noisy pixel connected to its neighbours.
_EDGE_PARAMETERS = 2.0, 0.02
_PHOTO_EDGE_PARAMETERS = 3.0, 0.0


class KnownLabels(NamedTuple):
    """The labels of one scene that a network was trained on."""

    pixels: np.ndarray  # Sorted.
    targets: np.ndarray


class Mapper:
    """Predicts the pixels of one scene, with Laplacian smoothing: it solves (C + λL) Z = C P.

    P has the network's estimates (probabilities, or standardized values for regression), which the
    `known` labels replace at their pixels. The diagonal C weights those labels. L is the Laplacian
    of the pixel grid, whose edges are weak where the guide changes. `known` is None for a scene
    without training labels.
    """

    def __init__(
        self, network: PixelNetwork, objective: Objective, scene: Scene, known: KnownLabels | None
    ) -> None:
        self.network = network
        self.objective = objective
        self.scene = scene
        self.known = known
        self._side = tile_side(max(scene.num_bands, len(objective.names)))

    def at(self, pixels: np.ndarray, choices: Sequence[Choice]) -> dict[Choice, np.ndarray]:
        """For each choice of network and λ, the `[n, K]` outputs at some pixels."""
        shape = len(pixels), len(self.objective.names)
        found = {choice: np.empty(shape, np.float32) for choice in choices}
        for indices, outputs in self.by_window(pixels, choices):
            for choice, values in outputs.items():
                found[choice][indices] = values
        return found

    def by_window(
        self, pixels: np.ndarray, choices: Sequence[Choice]
    ) -> Iterator[tuple[np.ndarray, dict[Choice, np.ndarray]]]:
        """Like `at`, but for one window at a time, with the indices of its pixels in `pixels`."""
        shape = self.scene.shape
        smoothing_margin = max(map(_smoothing_margin, choices))
        margin = max(
            _smoothing_margin(choice) + margin_of(self.network, choice.network)
            for choice in choices
        )
        for window, indices in covering_windows(pixels, shape, self._side, margin):
            inner = window.widened(smoothing_margin, shape)
            local = inner.to_local(pixels[indices], shape[1])
            crop = self._read(inner, choices)
            outputs = {}
            for choice, planes in self._estimates(crop, inner, choices):
                estimates = planes.reshape(len(planes), -1)[:, local].T
                outputs[choice] = self.objective.outputs_for(estimates)
            yield indices, outputs

    def tiles(self) -> list[Window]:
        return tiles(self.scene.shape, self._side)

    def tile(self, tile: Window) -> tuple[np.ndarray, np.ndarray]:
        """A tile's `[h, w, C]` bands and `[K, h, w]` estimates. Both are NaN without data."""
        choice = self.network.spec.choice
        inner = tile.widened(_smoothing_margin(choice), self.scene.shape)
        crop = self._read(inner, [choice])
        is_valid = crop.is_valid[tile.within(crop.window)]
        planes = np.full((len(self.objective.names), *tile.shape), np.nan, np.float32)
        if is_valid.any():
            _, estimates = next(self._estimates(crop, inner, [choice]))
            rows, columns = tile.within(inner)
            np.copyto(planes, estimates[:, rows, columns], where=is_valid)
        return crop.bands[tile.within(crop.window)], planes

    def _read(self, inner: Window, choices: Sequence[Choice]) -> WindowPixels:
        margin = max(margin_of(self.network, choice.network) for choice in choices)
        return WindowPixels(self.scene, window_for(self.network, inner, margin, self.scene.shape))

    def _estimates(
        self, crop: WindowPixels, inner: Window, choices: Sequence[Choice]
    ) -> Iterator[tuple[Choice, np.ndarray]]:
        """For each choice, the smoothed `[K, h, w]` estimates of the `inner` window."""
        nodes = crop.nodes_in(inner)
        is_valid = crop.is_valid[inner.within(crop.window)]

        def planes_of(values: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(on_grid(values, is_valid).transpose(2, 0, 1))

        with paddle.no_grad():
            x = paddle.to_tensor(crop.x)
            features = self.network.features(x)
            guide = self.network.guide(x)
            chunks = np.split(nodes, range(_CHUNK_SIZE, len(nodes), _CHUNK_SIZE))
            unsmoothed = {}
            for name in {choice.network for choice in choices}:
                estimate = self._estimator(crop, features, guide, name)
                unsmoothed[name] = planes_of(np.concatenate([estimate(chunk) for chunk in chunks]))
        if any(choice.spreading for choice in choices):
            guide_planes = planes_of(guide.numpy().take(nodes, axis=0))
            right, down = self._edge_weights(guide_planes, is_valid)
        for choice in choices:
            planes, weights = self._with_labels(unsmoothed[choice.network], inner)
            strength = np.float32(choice.spreading)
            if strength:
                steps = solver_steps(choice.spreading)
                planes = laplacian_smoothing(
                    planes, weights, strength * right, strength * down, steps
                )
            yield choice, planes

    def _estimator(
        self, crop: WindowPixels, features: Tensor, guide: Tensor, name: str
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from node indices to the estimates of the network of that name."""
        network = self.network
        if network.own is not None:
            estimates = self._to_estimates(network.graph_outputs(features, guide, crop.graph))
            return lambda nodes: estimates[nodes]
        if name == "texture":
            extract = network.texture_extractor(crop.bands)
            head = network.texture_head()
            pixels = np.flatnonzero(crop.is_valid)
            return lambda nodes: self._to_estimates(head(paddle.to_tensor(extract(pixels[nodes]))))
        if name == "context":
            aggregate = network.context.aggregator(features, guide, crop)
            return lambda nodes: self._to_estimates(
                network.from_aggregated(paddle.to_tensor(aggregate(nodes)))
            )
        return self._pixel_estimator(crop, features.numpy())

    def _pixel_estimator(
        self, crop: WindowPixels, features: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        positions = None
        if self.network.spec.is_photo and self.known is not None:
            positions = crop.positions() + crop.window[:2]

        def estimate(nodes: np.ndarray) -> np.ndarray:
            x = paddle.to_tensor(features.take(nodes, axis=0))
            by_colour = self._to_estimates(self.network.pixel_outputs(x))
            if positions is None:
                return by_colour
            # Far from the scribbles, position misleads as often as colour does, so average both.
            encoded = paddle.to_tensor(encode_positions(positions[nodes], self.scene.shape))
            with_position = self._to_estimates(self.network.pixel_outputs(x, encoded))
            return (by_colour + with_position) / 2

        return estimate

    def _to_estimates(self, outputs: Tensor) -> np.ndarray:
        return self.objective.estimates(outputs).numpy()

    def _edge_weights(
        self, guide: np.ndarray, is_valid: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the edges from each pixel to the right, and downwards."""
        sharpness, floor = edge_parameters(self.network.spec)

        def weights(first: tuple[slice, slice], second: tuple[slice, slice]) -> np.ndarray:
            difference = guide[(..., *first)] - guide[(..., *second)]
            squared_distance = np.einsum("kyx,kyx->yx", difference, difference)
            similarity = np.exp(-sharpness * squared_distance.clip(0, 15)) + np.float32(floor)
            return similarity * (is_valid[first] & is_valid[second])

        right = weights(np.s_[:, 1:], np.s_[:, :-1])
        down = weights(np.s_[1:, :], np.s_[:-1, :])
        return right, down

    def _with_labels(self, planes: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """P and C: the estimates with the known labels written in, and the weight of each value."""
        if self.known is None:
            return planes, np.ones_like(planes[:1])
        width = self.scene.shape[1]
        inside = window.find_inside(self.known.pixels, width)
        if not len(inside):
            return planes, np.ones_like(planes[:1])
        local = window.to_local(self.known.pixels[inside], width)
        labels = self.objective.estimates_for(self.known.targets[inside]).T
        planes = planes.copy()
        weights = np.ones_like(planes)
        for plane, plane_weights, values in zip(planes, weights, labels, strict=True):
            is_known = ~np.isnan(values)
            plane.flat[local[is_known]] = values[is_known]
            plane_weights.flat[local[is_known]] = _LABEL_WEIGHT
        return planes, weights


def _smoothing_margin(choice: Choice) -> int:
    """A pixel's influence decays by a factor of e within √λ pixels, so 4 √λ is enough."""
    return int(np.ceil(4 * choice.spreading**0.5))


def edge_parameters(spec: PixelSpec) -> tuple[float, float]:
    """β and ε of the edge weights."""
    return _PHOTO_EDGE_PARAMETERS if spec.is_photo else _EDGE_PARAMETERS


def solver_steps(strength: float) -> int:
    """The number of iterations that leaves about 1% of the initial error, for that λ."""
    return int(7 * np.float32(strength) ** 0.5) + 2


def margin_of(network: PixelNetwork, name: str) -> int:
    """The radius of the receptive field of the network of that name."""
    if network.own is not None:
        return _CUSTOM_MARGIN
    return _MARGINS[name]


def window_for(network: PixelNetwork, inner: Window, margin: int, shape: tuple[int, int]) -> Window:
    """Widen a window, and align it so that its regions and coarse grids are the whole scene's."""
    if network.own is not None or not margin:
        return inner.widened(margin, shape)
    if network.texture is None:
        return inner.widened(margin, shape, alignment=max(REGION_SIDES))
    if max(shape) <= SMALL_SIDE:  # With the whole scene, every fit reuses one cached pyramid.
        return Window(0, 0, *shape)
    return inner.widened(margin, shape, alignment=pyramid.ALIGNMENT)


def encode_positions(positions: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """`[n, 3]`: the row and the column, roughly standardized, and a 1 that marks them as given."""
    scaled = (positions - np.divide(shape, 2)) * 3.5 / max(shape)
    return np.c_[scaled, np.ones(len(scaled))].astype(np.float32)
