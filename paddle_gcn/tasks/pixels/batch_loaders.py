"""From the numbers of some labelled pixels to their outputs, before any spreading."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ...graph.graph import Graph
from ...objectives import Objective
from ...runs.batch_loader import BatchLoader
from ...runs.task import TrialSpec
from .bands import projections, sample_of
from .examples import by_scene
from .mapping import margin_of, places_of, window_for
from .network import NUM_PLACES, PixelNetwork
from .windows import WindowPixels, around, tile_side

# The noise on a feature in training, as a share of its deviation within a class.
_PIXEL_NOISE, _CONTEXT_NOISE, _PHOTO_NOISE, _NUMBER_NOISE = 0.7, 0.25, 0.15, 0.05
_TEXTURE_NOISE = 0.5
_SAMPLE_SIZE = 8192
_LEAST_DEVIATION = 1e-3  # Less is rounding: the projected bands have a deviation of about 1.
_PLACED_SHARE = 0.5  # Of a photo's pixels in a step. The others are known by their colour alone.


class OnWindows(BatchLoader):
    """Each step runs the network on windows around its pixels."""

    network: PixelNetwork
    _examples: np.ndarray  # Sorted. A preset's feeder finds their features once.
    _table: np.ndarray  # A row for each of them.

    def __init__(
        self, network: PixelNetwork, data: Any, objective: Objective, is_new: bool
    ) -> None:
        super().__init__(network, len(data.pixels))
        self.data, self.objective, self._is_new = data, objective, is_new
        layer = network.spec.layer
        self._margin = margin_of(network, "context" if layer == "auto" else layer)

    def signals(self, examples: np.ndarray, margin: int) -> Iterator[tuple[WindowPixels, Any, Any]]:
        """Each window, with the examples' places in it: in `examples`, and among its nodes."""
        for number, own in by_scene(self.data.scene_of[examples]):
            scene = self.data.scenes[number]
            pixels = self.data.pixels[examples[own]]
            for window, places in around(pixels, scene.shape, tile_side(scene.num_bands), margin):
                signal = WindowPixels(scene, window_for(self.network, window, margin, scene.shape))
                yield signal, own[places], signal.nodes(pixels[places])

    @functools.cached_property
    def sample(self) -> list[np.ndarray]:
        """Patches of the scenes that train."""
        data = self.data
        train = self.trial_spec.train
        return sample_of(data.scenes, data.scene_of[train], data.pixels[train])

    def begin_training(self, trial_spec: TrialSpec) -> None:
        """Fit the projections of the bands, unless an earlier run has."""
        self.trial_spec = trial_spec
        self.seen = np.unique(trial_spec.train if trial_spec.drawn is None else trial_spec.drawn)
        if not self._is_new:
            return
        x = np.empty((len(self.seen), self.network.spec.num_bands), np.float32)
        for signal, places, nodes in self.signals(self.seen, 0):
            x[places] = signal.x[nodes]
        labels = self.data.targets[self.seen] if self.objective.has_classes else None
        for name, values in projections(self.network.spec, self.sample, x, labels).items():
            getattr(self.network, name).set_value(values.astype(np.float32))

    def _rows(self, examples: np.ndarray) -> np.ndarray:
        return self._table[np.searchsorted(self._examples, examples)]

    def _within_classes(self, x: np.ndarray) -> np.ndarray:
        """The deviation of each column of the training pixels' rows."""
        strata = self.objective.strata(self.data.targets[self.seen])
        variance = np.mean([x[strata == k].var(axis=0) for k in np.unique(strata)], axis=0)
        return np.sqrt(variance + 0.01 * x.var(axis=0))

    def _batch(self, rows: np.ndarray) -> tuple[np.ndarray, Graph, np.ndarray]:
        signals, chosen, count = [], np.empty(len(rows), np.int64), 0
        for signal, places, nodes in self.signals(rows, self._margin):
            signals.append(signal)
            chosen[places], count = count + nodes, count + len(signal.x)
        graph = signals[0].graph if len(signals) == 1 else Graph.batch(s.graph for s in signals)
        return np.concatenate([signal.x for signal in signals]), graph, chosen

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Graph]:
        return self._batch(rows)[:2]

    def forward(self, rows: Tensor) -> Tensor:
        x, graph, chosen = self._batch(rows.numpy())
        outputs = self.network(paddle.to_tensor(x), graph=graph)
        return paddle.index_select(outputs, paddle.to_tensor(chosen))

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        self.eval()
        examples = np.arange(self.count) if examples is None else examples
        found, order = [], []
        for signal, places, nodes in self.signals(examples, self._margin):
            found.append(
                self.network(paddle.to_tensor(signal.x), graph=signal.graph).numpy()[nodes]
            )
            order.append(places)
        return np.concatenate(found)[np.argsort(np.concatenate(order))]


class OnGathered(OnWindows):
    """A preset trains on what its layers gather at the labelled pixels, which is found once.

    Half of a step's pixels train the context network, and the other half the pixel network.
    """

    _examples = np.zeros(0, int)

    @paddle.no_grad()
    def begin_training(self, trial_spec: TrialSpec) -> None:
        super().begin_training(trial_spec)
        network, self._examples = self.network, np.union1d(self.seen, trial_spec.validation)
        found, order, has_context = [], [], network.context is not None
        for signal, places, nodes in self.signals(self._examples, self._margin):
            features = network.features(x := paddle.to_tensor(signal.x))
            parts = [features.numpy()[nodes]]
            if has_context:
                parts.append(network.context.gatherer(features, network.guide(x), signal)(nodes))
            if network.spec.is_photo:
                positions = signal.positions()[nodes] + signal.window[:2]
                parts.append(places_of(positions, signal.scene.shape))
            found.append(np.concatenate(parts, axis=1))
            order.append(places)
        self._table = np.concatenate(found)[np.argsort(np.concatenate(order))]
        features = self._rows(self.seen)[:, : network.spec.num_signals]
        self._deviations = self._within_classes(features)  # Also the scale of what is gathered.

    def _split(self, rows: Any) -> tuple[Any, Any, Any]:
        """The features, what the context network gathers, and the places in a photo."""
        spec = self.network.spec
        start, stop = spec.num_signals, rows.shape[1] - NUM_PLACES * spec.is_photo
        return rows[:, :start], rows[:, start:stop], rows[:, stop:]

    def _alone(self, rows: np.ndarray, random: np.random.Generator | None) -> Tensor:
        (features, _, places), spec = self._split(rows), self.network.spec
        if random is not None:
            share = _PIXEL_NOISE if self.objective.has_classes else _NUMBER_NOISE
            features = self._noisy(features, _PHOTO_NOISE if spec.is_photo else share, random)
            places = places + _PHOTO_NOISE * random.standard_normal(places.shape, np.float32)
            places *= random.random((len(rows), 1)) < _PLACED_SHARE
        given = paddle.to_tensor(places) if spec.is_photo else None
        return self.network.alone(paddle.to_tensor(features), given)

    def _together(self, rows: np.ndarray, random: np.random.Generator | None) -> Tensor:
        gathered, network = self._split(rows)[1], self.network
        if random is not None:
            kept = 1 - network.spec.dropout
            gathered = self._noisy(gathered, _CONTEXT_NOISE, random)
            gathered *= (random.random(gathered.shape, np.float32) < kept) / np.float32(kept)
        return network.from_gathered(paddle.to_tensor(gathered))

    def _noisy(self, x: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
        deviations = np.resize(share * self._deviations, x.shape[1]).astype(np.float32)
        return x + deviations * random.standard_normal(x.shape, np.float32)

    def forward(self, rows: Tensor) -> Tensor:
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        table = self._rows(rows.numpy())
        if self.network.context is None or len(table) < 2:
            return self._alone(table, random)
        first, second = np.array_split(table, 2)
        return paddle.concat([self._alone(first, random), self._together(second, random)])

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        if examples is None or not np.isin(examples, self._examples).all():
            return super().outputs(examples)
        run = self._together if self.network.spec.choice.context else self._alone
        return run(self._rows(examples), None).numpy()


class OnTextures(OnWindows):
    """The features of the labelled pixels are found once.

    Each member of the texture network, and the network for single pixels, gets its part of a step.
    """

    has_small_steps = True

    @paddle.no_grad()
    def begin_training(self, trial_spec: TrialSpec) -> None:
        super().begin_training(trial_spec)
        network = self.network
        self._unlabelled = self._sample_rows(np.random.default_rng(trial_spec.seed))
        if self._is_new:
            network.texture.mean.set_value(self._unlabelled.mean(axis=0))
            network.texture.scale.set_value(1 / self._unlabelled.std(axis=0).clip(_LEAST_DEVIATION))
        self._mean = network.texture.mean.numpy()
        self._scale = network.texture.scale.numpy()
        self._group_of = np.repeat(np.arange(len(network.texture.widths)), network.texture.widths)
        self._examples = np.union1d(self.seen, trial_spec.validation)
        self._table = np.empty((len(self._examples), sum(network.texture.widths)), np.float32)
        for signal, places, nodes in self.signals(self._examples, self._margin):
            pixels = np.flatnonzero(signal.is_valid)[nodes]
            self._table[places] = network.texture_gatherer(signal.bands)(pixels)
        self._deviations = self._within_classes(self._rows(self.seen))

    def _sample_rows(self, random: np.random.Generator) -> np.ndarray:
        """The features of random pixels of the scenes."""
        rows = []
        for patch in self.sample:
            pixels = np.flatnonzero(~np.isnan(patch[..., 0]))
            if len(pixels):
                chosen = random.choice(pixels, -(-_SAMPLE_SIZE // len(self.sample)))
                rows.append(self.network.texture_gatherer(patch)(chosen))
        return np.concatenate(rows)

    def forward(self, rows: Tensor) -> Tensor:
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        network = self.network
        texture = network.texture
        learners = [*texture.members, network.pixel]
        # In a batch that is smaller than their number, they take turns.
        order = random.permutation(len(learners))[: len(rows)]
        parts = np.array_split(self._rows(rows.numpy()), len(order))
        hidden = []
        for number, x in zip(order, parts, strict=True):
            learner = learners[number]
            if learner is network.pixel:
                x = self._noisy(x, np.arange(network.spec.num_signals), _PIXEL_NOISE, random)
            else:
                x = self._for_member(x, learner.columns, random)
            hidden.append(learner(paddle.to_tensor(x)))
        return network.output(paddle.concat(hidden))

    def _noisy(
        self, x: np.ndarray, columns: np.ndarray, share: float, random: np.random.Generator
    ) -> np.ndarray:
        share = share if self.objective.has_classes else _NUMBER_NOISE
        noise = random.standard_normal((len(x), len(columns)), np.float32)
        return x.take(columns, axis=1) + share * self._deviations[columns] * noise

    def _for_member(
        self, x: np.ndarray, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Those columns, noisy and standardized, with whole groups of them dropped."""
        x = self._noisy(x, columns, _TEXTURE_NOISE, random)
        x = (x - self._mean[columns]) * self._scale[columns]
        is_kept = random.random((len(x), self._group_of[-1] + 1)) >= self.network.spec.dropout
        return x * is_kept.take(self._group_of[columns], axis=1)

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        assert examples is not None
        return self.network.from_texture(paddle.to_tensor(self._rows(examples))).numpy()

    @paddle.no_grad()
    def adjust_priors(self) -> None:
        """Strokes say little about how common a class is. Move halfway to its share of the map."""
        logits = self.network.from_texture(paddle.to_tensor(self._unlabelled))
        shares = self.objective.estimates(logits).mean(axis=0)
        bias = self.network.output.bias
        bias.set_value(bias + 0.5 * paddle.log(shares + 0.01))
