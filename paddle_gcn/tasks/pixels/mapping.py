"""From a network's outputs to a map: spread them, and the known labels, along the pixel grid."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import paddle
from paddle import Tensor

from ...objectives import Objective
from ...ops.kernels.images.scenes import spread
from . import pyramid
from .bands import SMALL_SIDE
from .io.scene import Scene
from .network import REGION_SIDES, PixelNetwork
from .presets import Choice, PixelSpec
from .windows import Window, WindowPixels, around, on_grid, tile_side, tiles

_OWN_MARGIN = 16  # How far a user's network may look without seams.
_MARGINS = {"pixel": 0, "context": 2 * max(REGION_SIDES), "texture": pyramid.MARGIN}
_AT_ONCE = 1 << 12  # Pixels in the wide layers, which then stay in the cache.
_TRUST = 10_000  # In a known label, where a network's answer has 1.
# β and ε, in the grid's weights exp(−β d²) + ε. With ε, no noisy pixel is cut off from its field.
_EDGES, _PHOTO_EDGES = (2.0, 0.02), (3.0, 0.0)


class Known(NamedTuple):
    """The labels that a network was trained on."""

    pixels: np.ndarray  # Sorted.
    targets: np.ndarray


class Mapper:
    """Solves (C + λL) Z = C P, where P has a network's estimates and the known labels.

    L is the Laplacian of the grid, whose edges are weak where the guide changes. `known` is None on
    any scene but the one that was labelled.
    """

    def __init__(
        self, network: PixelNetwork, objective: Objective, scene: Scene, known: Known | None
    ) -> None:
        self.network, self.objective, self.scene, self.known = network, objective, scene, known
        self._side = tile_side(max(scene.num_bands, len(objective.names)))

    def at(self, pixels: np.ndarray, choices: Sequence[Choice]) -> dict[Choice, np.ndarray]:
        """For each choice, the outputs at some pixels."""
        shape = len(pixels), len(self.objective.names)
        found = {choice: np.empty(shape, np.float32) for choice in choices}
        for indices, outputs in self.by_window(pixels, choices):
            for choice, values in outputs.items():
                found[choice][indices] = values
        return found

    def by_window(
        self, pixels: np.ndarray, choices: Sequence[Choice]
    ) -> Iterator[tuple[np.ndarray, dict[Choice, np.ndarray]]]:
        """The same for one window at a time, with the indices of its pixels in `pixels`."""
        margin = max(_reach(choice) + margin_of(self.network, choice.network) for choice in choices)
        for window, indices in around(pixels, self.scene.shape, self._side, margin):
            inner = window.widened(max(map(_reach, choices)), self.scene.shape)
            inside = inner.places(pixels[indices], self.scene.shape[1])
            outputs = {}
            for choice, planes in self._estimates(self._read(inner, choices), inner, choices):
                estimates = planes.reshape(len(planes), -1)[:, inside].T
                outputs[choice] = self.objective.outputs_for(estimates)
            yield indices, outputs

    def tiles(self) -> list[Window]:
        return tiles(self.scene.shape, self._side)

    def tile(self, tile: Window) -> tuple[np.ndarray, np.ndarray]:
        """Its `[h, w, C]` bands, and its `[K, h, w]` estimates. Both are NaN without data."""
        choices = [self.network.spec.choice]
        inner = tile.widened(_reach(choices[0]), self.scene.shape)
        signal = self._read(inner, choices)
        is_valid = signal.is_valid[tile.within(signal.window)]
        planes = np.full((len(self.objective.names), *tile.shape), np.nan, np.float32)
        if is_valid.any():
            ((_, estimates),) = self._estimates(signal, inner, choices)
            np.copyto(planes, estimates[(..., *tile.within(inner))], where=is_valid)
        return signal.bands[tile.within(signal.window)], planes

    def _read(self, inner: Window, choices: Sequence[Choice]) -> WindowPixels:
        margin = max(margin_of(self.network, choice.network) for choice in choices)
        return WindowPixels(self.scene, window_for(self.network, inner, margin, self.scene.shape))

    def _estimates(
        self, signal: WindowPixels, inner: Window, choices: Sequence[Choice]
    ) -> Iterator[tuple[Choice, np.ndarray]]:
        """`[K, h, w]` for the inner window."""

        def planes_of(values: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(on_grid(values, is_valid).transpose(2, 0, 1))

        nodes, is_valid = signal.nodes_in(inner), signal.is_valid[inner.within(signal.window)]
        with paddle.no_grad():
            x = paddle.to_tensor(signal.x)
            features, guide = self.network.features(x), self.network.guide(x)
            raw = {}
            for name in {choice.network for choice in choices}:
                estimate = self._estimator(signal, features, guide, name)
                chunks = np.split(nodes, range(_AT_ONCE, len(nodes), _AT_ONCE))
                raw[name] = planes_of(np.concatenate([estimate(some) for some in chunks]))
        if any(choice.spreading for choice in choices):
            right, down = self._edge_weights(planes_of(guide.numpy().take(nodes, axis=0)), is_valid)
        for choice in choices:
            planes, trust = self._with_labels(raw[choice.network], inner)
            if strength := np.float32(choice.spreading):
                steps = solver_steps(choice.spreading)
                planes = spread(planes, trust, strength * right, strength * down, steps)
            yield choice, planes

    def _estimator(
        self, signal: WindowPixels, features: Tensor, guide: Tensor, name: str
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From some nodes of the signal to a network's estimates there."""

        def estimates(outputs: Tensor) -> np.ndarray:
            return self.objective.estimates(outputs).numpy()

        def alone(nodes: np.ndarray) -> np.ndarray:
            x = paddle.to_tensor(rows.take(nodes, axis=0))
            if not network.spec.is_photo or self.known is None:
                return estimates(network.alone(x))
            # Far from the strokes, a pixel's place misleads as often as its colour does.
            places = paddle.to_tensor(places_of(positions[nodes], self.scene.shape))
            return (estimates(network.alone(x)) + estimates(network.alone(x, places))) / 2

        network = self.network
        if network.own is not None:
            return estimates(network.together(features, guide, signal.graph)).__getitem__
        if name == "texture":
            gather = network.texture_gatherer(signal.bands)
            pixels = np.flatnonzero(signal.is_valid)
            hidden = network.texture.folded()
            return lambda nodes: estimates(
                network.output(hidden(paddle.to_tensor(gather(pixels[nodes]))))
            )
        if name == "context":
            gathered = network.context.gatherer(features, guide, signal)
            return lambda nodes: estimates(network.from_gathered(paddle.to_tensor(gathered(nodes))))
        rows = features.numpy()
        positions = signal.positions() + signal.window[:2] if network.spec.is_photo else rows
        return alone

    def _edge_weights(self, guide: np.ndarray, is_valid: np.ndarray) -> tuple[Any, Any]:
        def weights(first: Any, second: Any) -> np.ndarray:
            step = guide[(..., *first)] - guide[(..., *second)]
            is_edge = is_valid[first] & is_valid[second]
            squares = np.einsum("kyx,kyx->yx", step, step)
            return (np.exp(-sharpness * squares.clip(0, 15)) + np.float32(floor)) * is_edge

        sharpness, floor = edge_shape(self.network.spec)
        return weights(np.s_[:, 1:], np.s_[:, :-1]), weights(np.s_[1:, :], np.s_[:-1, :])

    def _with_labels(self, planes: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        width, trust = self.scene.shape[1], np.ones_like(planes[:1])
        if self.known is None or not len(inside := window.holds(self.known.pixels, width)):
            return planes, trust
        places = window.places(self.known.pixels[inside], width)
        values = self.objective.estimates_for(self.known.targets[inside]).T
        planes, trust = planes.copy(), np.ones_like(planes)
        for plane, weights, value in zip(planes, trust, values, strict=True):
            is_known = ~np.isnan(value)
            plane.flat[places[is_known]], weights.flat[places[is_known]] = value[is_known], _TRUST
        return planes, trust


def _reach(choice: Choice) -> int:
    """Of the spreading. An answer's pull falls by a factor of e over at most √λ pixels."""
    return int(np.ceil(4 * choice.spreading**0.5))


def edge_shape(spec: PixelSpec) -> tuple[float, float]:
    """β and ε."""
    return _PHOTO_EDGES if spec.is_photo else _EDGES


def solver_steps(strength: float) -> int:
    """They leave about 1% of the error."""
    return int(7 * np.float32(strength) ** 0.5) + 2


def margin_of(network: PixelNetwork, name: str) -> int:
    """How far from a pixel the network of that name looks."""
    return _OWN_MARGIN if network.own is not None else _MARGINS[name]


def window_for(network: PixelNetwork, inner: Window, margin: int, shape: Any) -> Window:
    """Regions and coarser grids start from the scene's lattice, so a window must start on it."""
    if network.own is not None or not margin:
        return inner.widened(margin, shape)
    if network.texture is None:
        return inner.widened(margin, shape, max(REGION_SIDES))
    if max(shape) <= SMALL_SIDE:  # Then every fit finds the same pyramid in the cache.
        return Window(0, 0, *shape)
    return inner.widened(margin, shape, pyramid.LATTICE)


def places_of(positions: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """`[n, 3]`: the row and the column, with a deviation of about 1, and a 1."""
    places = (positions - np.divide(shape, 2)) * 3.5 / max(shape)
    return np.c_[places, np.ones(len(places))].astype(np.float32)
