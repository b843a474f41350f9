"""Batch loaders: from the indices of labelled pixels to the network's outputs, before smoothing."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import paddle
from paddle import Tensor

from ...graph.graph import Graph
from ...objectives import Objective
from ...runs.batch_loader import BatchLoader
from ...runs.task import TrialSpec
from .bands import projections, sample_patches
from .data import SceneData
from .examples import by_scene
from .mapping import encode_positions, margin_of, window_for
from .network import POSITION_CHANNELS, PixelNetwork
from .windows import WindowPixels, covering_windows, tile_side

# Training adds Gaussian noise to each feature, in units of its within-class standard deviation.
_PIXEL_NOISE = 0.7
_CONTEXT_NOISE = 0.25
_TEXTURE_NOISE = 0.5
_PHOTO_NOISE = 0.15
_NOISE_WITHOUT_CLASSES = 0.05  # For regression and multi-label classification.

_SAMPLE_SIZE = 8192  # Random pixels that give the statistics of the texture features.
_MIN_STD = 1e-3  # Less is rounding error: the projected bands have a standard deviation near 1.
_POSITION_KEEP_RATE = 0.5  # The other pixels of a photo's batch are classified by colour alone.


class WindowLoader(BatchLoader):
    """Runs the network on windows around the pixels of each batch. A custom network trains so."""

    network: PixelNetwork
    # The subclasses precompute a row of `_table` for each of these sorted examples.
    _examples: np.ndarray
    _table: np.ndarray

    def __init__(
        self, network: PixelNetwork, data: SceneData, objective: Objective, is_new: bool
    ) -> None:
        super().__init__(network, len(data.pixels))
        self.data = data
        self.objective = objective
        self._is_new = is_new
        name = "context" if network.spec.layer == "auto" else network.spec.layer
        self._margin = margin_of(network, name)

    def crops(
        self, examples: np.ndarray, margin: int
    ) -> Iterator[tuple[WindowPixels, np.ndarray, np.ndarray]]:
        """Yield each crop, with its examples' indices into `examples` and their node indices."""
        for number, in_scene in by_scene(self.data.scene_of[examples]):
            scene = self.data.scenes[number]
            pixels = self.data.pixels[examples[in_scene]]
            side = tile_side(scene.num_bands)
            for window, indices in covering_windows(pixels, scene.shape, side, margin):
                crop = WindowPixels(scene, window_for(self.network, window, margin, scene.shape))
                yield crop, in_scene[indices], crop.nodes(pixels[indices])

    @functools.cached_property
    def sample(self) -> list[np.ndarray]:
        """Patches of the training scenes."""
        data = self.data
        train = self.trial_spec.train
        return sample_patches(data.scenes, data.scene_of[train], data.pixels[train])

    def begin_training(self, trial_spec: TrialSpec) -> None:
        """Fit the projections of the bands. Fine-tuning keeps those of the earlier run."""
        self.trial_spec = trial_spec
        self.seen = np.unique(trial_spec.train if trial_spec.drawn is None else trial_spec.drawn)
        if not self._is_new:
            return
        x = np.empty((len(self.seen), self.network.spec.num_bands), np.float32)
        for crop, indices, nodes in self.crops(self.seen, margin=0):
            x[indices] = crop.x[nodes]
        labels = self.data.targets[self.seen] if self.objective.has_classes else None
        for name, values in projections(self.network.spec, self.sample, x, labels).items():
            getattr(self.network, name).set_value(values.astype(np.float32))

    def _rows(self, examples: np.ndarray) -> np.ndarray:
        return self._table[np.searchsorted(self._examples, examples)]

    def _within_class_std(self, x: np.ndarray) -> np.ndarray:
        """The within-class standard deviation of each column of the training pixels' features."""
        strata = self.objective.strata(self.data.targets[self.seen])
        variance = np.mean([x[strata == k].var(axis=0) for k in np.unique(strata)], axis=0)
        return np.sqrt(variance + 0.01 * x.var(axis=0))

    def _batch(self, examples: np.ndarray) -> tuple[np.ndarray, Graph, np.ndarray]:
        """The bands and the graph of all crops together, and the node index of each example."""
        crops = []
        batch_nodes = np.empty(len(examples), np.int64)
        offset = 0
        for crop, indices, nodes in self.crops(examples, self._margin):
            crops.append(crop)
            batch_nodes[indices] = offset + nodes
            offset += len(crop.x)
        x = np.concatenate([crop.x for crop in crops])
        if len(crops) == 1:
            return x, crops[0].graph, batch_nodes
        return x, Graph.batch(crop.graph for crop in crops), batch_nodes

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, Graph]:
        x, graph, _ = self._batch(rows)
        return x, graph

    def forward(self, rows: Tensor) -> Tensor:
        x, graph, nodes = self._batch(rows.numpy())
        outputs = self.network(paddle.to_tensor(x), graph=graph)
        return paddle.index_select(outputs, paddle.to_tensor(nodes))

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        self.eval()
        if examples is None:
            examples = np.arange(self.count)
        found = []
        order = []
        for crop, indices, nodes in self.crops(examples, self._margin):
            outputs = self.network(paddle.to_tensor(crop.x), graph=crop.graph)
            found.append(outputs.numpy()[nodes])
            order.append(indices)
        return np.concatenate(found)[np.argsort(np.concatenate(order))]


class AggregateLoader(WindowLoader):
    """Trains the pixel and context networks on precomputed inputs.

    The context network's neighbourhood aggregation has no parameters, so it is computed once at the
    labelled pixels. Half of each batch trains the pixel network, and half the context network.
    """

    _examples = np.zeros(0, int)

    @paddle.no_grad()
    def begin_training(self, trial_spec: TrialSpec) -> None:
        super().begin_training(trial_spec)
        network = self.network
        self._examples = np.union1d(self.seen, trial_spec.validation)
        found = []
        order = []
        for crop, indices, nodes in self.crops(self._examples, self._margin):
            x = paddle.to_tensor(crop.x)
            features = network.features(x)
            columns = [features.numpy()[nodes]]
            if network.context is not None:
                aggregate = network.context.aggregator(features, network.guide(x), crop)
                columns.append(aggregate(nodes))
            if network.spec.is_photo:
                positions = crop.positions()[nodes] + crop.window[:2]
                columns.append(encode_positions(positions, crop.scene.shape))
            found.append(np.concatenate(columns, axis=1))
            order.append(indices)
        self._table = np.concatenate(found)[np.argsort(np.concatenate(order))]
        features, _, _ = self._columns(self._rows(self.seen))
        self._std = self._within_class_std(features)  # It scales the aggregates' noise too.

    def _columns(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Split rows into the pixels' features, their aggregates, and their encoded positions."""
        start = self.network.spec.num_signals
        stop = rows.shape[1]
        if self.network.spec.is_photo:
            stop -= POSITION_CHANNELS
        return rows[:, :start], rows[:, start:stop], rows[:, stop:]

    def _pixel_outputs(self, rows: np.ndarray, random: np.random.Generator | None) -> Tensor:
        """With `random`, the inputs are augmented for training."""
        features, _, positions = self._columns(rows)
        is_photo = self.network.spec.is_photo
        if random is not None:
            level = _PIXEL_NOISE if self.objective.has_classes else _NOISE_WITHOUT_CLASSES
            if is_photo:
                level = _PHOTO_NOISE
            features = self._noisy(features, level, random)
            noise = random.standard_normal(positions.shape, np.float32)
            positions = positions + _PHOTO_NOISE * noise
            positions *= random.random((len(rows), 1)) < _POSITION_KEEP_RATE
        encoded = paddle.to_tensor(positions) if is_photo else None
        return self.network.pixel_outputs(paddle.to_tensor(features), encoded)

    def _context_outputs(self, rows: np.ndarray, random: np.random.Generator | None) -> Tensor:
        """With `random`, the inputs get noise and dropout for training."""
        _, aggregates, _ = self._columns(rows)
        if random is not None:
            keep_rate = 1 - self.network.spec.dropout
            aggregates = self._noisy(aggregates, _CONTEXT_NOISE, random)
            is_kept = random.random(aggregates.shape, np.float32) < keep_rate
            aggregates *= is_kept / np.float32(keep_rate)
        return self.network.from_aggregated(paddle.to_tensor(aggregates))

    def _noisy(self, x: np.ndarray, level: float, random: np.random.Generator) -> np.ndarray:
        std = np.resize(level * self._std, x.shape[1]).astype(np.float32)
        return x + std * random.standard_normal(x.shape, np.float32)

    def forward(self, rows: Tensor) -> Tensor:
        random = _step_generator()
        table = self._rows(rows.numpy())
        if self.network.context is None or len(table) < 2:
            return self._pixel_outputs(table, random)
        first_half, second_half = np.array_split(table, 2)
        pixel_outputs = self._pixel_outputs(first_half, random)
        context_outputs = self._context_outputs(second_half, random)
        return paddle.concat([pixel_outputs, context_outputs])

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        if examples is None or not np.isin(examples, self._examples).all():
            return super().outputs(examples)
        rows = self._rows(examples)
        if self.network.spec.choice.context:
            return self._context_outputs(rows, random=None).numpy()
        return self._pixel_outputs(rows, random=None).numpy()


class TextureLoader(WindowLoader):
    """Trains the pixel and texture networks on precomputed features of the labelled pixels.

    Each batch is divided among the members of the texture ensemble and the pixel network.
    """

    has_small_steps = True

    @paddle.no_grad()
    def begin_training(self, trial_spec: TrialSpec) -> None:
        super().begin_training(trial_spec)
        texture = self.network.texture
        self._unlabelled = self._sample_rows(np.random.default_rng(trial_spec.seed))
        if self._is_new:
            texture.mean.set_value(self._unlabelled.mean(axis=0))
            texture.scale.set_value(1 / self._unlabelled.std(axis=0).clip(_MIN_STD))
        self._mean = texture.mean.numpy()
        self._scale = texture.scale.numpy()
        self._group_of = np.repeat(np.arange(len(texture.widths)), texture.widths)
        self._examples = np.union1d(self.seen, trial_spec.validation)
        self._table = np.empty((len(self._examples), sum(texture.widths)), np.float32)
        for crop, indices, nodes in self.crops(self._examples, self._margin):
            pixels = np.flatnonzero(crop.is_valid)[nodes]
            self._table[indices] = self.network.texture_extractor(crop.bands)(pixels)
        self._std = self._within_class_std(self._rows(self.seen))

    def _sample_rows(self, random: np.random.Generator) -> np.ndarray:
        """The features of random pixels of the scenes."""
        per_patch = math.ceil(_SAMPLE_SIZE / len(self.sample))
        rows = []
        for patch in self.sample:
            pixels = np.flatnonzero(~np.isnan(patch[..., 0]))
            if len(pixels):
                chosen = random.choice(pixels, per_patch)
                rows.append(self.network.texture_extractor(patch)(chosen))
        return np.concatenate(rows)

    def forward(self, rows: Tensor) -> Tensor:
        random = _step_generator()
        network = self.network
        learners = [*network.texture.members, network.pixel]
        # If the batch has fewer pixels than there are learners, a random subset of them trains.
        order = random.permutation(len(learners))[: len(rows)]
        shares = np.array_split(self._rows(rows.numpy()), len(order))
        hidden = []
        for number, x in zip(order, shares, strict=True):
            learner = learners[number]
            if learner is network.pixel:
                x = self._noisy(x, np.arange(network.spec.num_signals), _PIXEL_NOISE, random)
            else:
                x = self._member_inputs(x, learner.columns, random)
            hidden.append(learner(paddle.to_tensor(x)))
        return network.output(paddle.concat(hidden))

    def _noisy(
        self, x: np.ndarray, columns: np.ndarray, level: float, random: np.random.Generator
    ) -> np.ndarray:
        if not self.objective.has_classes:
            level = _NOISE_WITHOUT_CLASSES
        noise = random.standard_normal((len(x), len(columns)), np.float32)
        return x.take(columns, axis=1) + level * self._std[columns] * noise

    def _member_inputs(
        self, x: np.ndarray, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Those columns with noise, standardized, and with dropout of whole feature groups."""
        x = self._noisy(x, columns, _TEXTURE_NOISE, random)
        x = (x - self._mean[columns]) * self._scale[columns]
        num_groups = self._group_of[-1] + 1
        is_kept = random.random((len(x), num_groups)) >= self.network.spec.dropout
        return x * is_kept.take(self._group_of[columns], axis=1)

    @paddle.no_grad()
    def outputs(self, examples: np.ndarray | None = None) -> np.ndarray:
        assert examples is not None
        head = self.network.texture_head()
        return head(paddle.to_tensor(self._rows(examples))).numpy()

    @paddle.no_grad()
    def adjust_priors(self) -> None:
        """Add half the logarithm of each class's predicted frequency in the scenes to its logit.

        The number of scribbled pixels says little about how common a class is.
        """
        head = self.network.texture_head()
        logits = head(paddle.to_tensor(self._unlabelled))
        frequencies = self.objective.estimates(logits).mean(axis=0)
        bias = self.network.output.bias
        bias.set_value(bias + 0.5 * paddle.log(frequencies + 0.01))


def _step_generator() -> np.random.Generator:
    """It is seeded from Paddle's generator, so that a resumed run draws the same noise."""
    return np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
