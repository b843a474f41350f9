"""The task of pixels: a few pixels of one scene are labelled, and the answer is a map."""

import copy
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import paddle
from scipy import spatial

from ...checks import PathLike, refuse
from ...data.reading import Reading
from ...notices import listed, note
from ...objectives import Objective
from ...objectives.base import Answer, Rows
from ...runs.feeder import Feeder
from ...runs.folder import SAMPLES, Arrays
from ...runs.records import Config, Metrics, Record
from ...runs.split import NEW, TRAIN
from ...runs.task import Figures, Plan, Task, Tested, checksum
from ...runs.tensor_form import Exportable, Input, graph_inputs
from ...specs import Count, Share
from . import choosing, splits
from .bands import fingerprint
from .data import Legend, SceneData, load_scene, read_truth
from .feeders import OnGathered, OnWindows
from .mapping import Known, Mapper
from .maps import map_suffix
from .network import PixelNetwork
from .presets import ESTIMATE, PIXEL_PRESETS, Choice, PixelSpec
from .results import Overview, class_scores, class_table, printed_table, write_map
from .scene import Scene, open_like

_TABLE = "classes.csv"


class PixelConfig(Config, frozen=True, kw_only=True):
    architecture: PixelSpec
    legend: Legend | None
    band_names: list[str] | None
    runs: Count = 1
    train_share: Share | None = None
    train_per_class: Count | None = None


class _ReadWith(msgspec.Struct, forbid_unknown_fields=True):
    scene: list[str] = []
    labels: str = ""
    test_labels: str = ""
    label_column: str | list[str] = ""
    unlabelled: float = 0
    objective: str = ""
    encoding: str = ""


class Pixels(Task):
    """The examples are the labelled pixels.

    Each seed trains a draft without its validation labels, which settles the `Choice`. The map
    comes from a second training, with those labels too.
    """

    config: PixelConfig
    name, config_type, read_with, presets = "pixels", PixelConfig, _ReadWith, PIXEL_PRESETS
    files = ("predictions.tif", "predictions.tif.aux.xml", "predictions.png")
    files += ("confidence.tif", "confidence.png", _TABLE, "map.png")  # type: ignore[assignment]

    def load(self, dataset: Any, given: Reading) -> SceneData:
        if not isinstance(dataset, SceneData):
            if not self.config.read_with and self.config.dataset != "indian-pines":
                raise ValueError(f"{self.run.folder} began with arrays; in Python, pass SceneData")
            return load_scene(**self.config.read_with)
        return dataset

    def matched(self, data: SceneData) -> SceneData:
        data = copy.copy(data)
        data.scene = self._scene(data.scene)
        return data

    def _scene(self, source: Any) -> Scene:
        source = copy.copy(source) if isinstance(source, Scene) else source  # It may lose bands.
        return open_like(source, self.config.band_names, self.config.architecture.num_bands)

    @staticmethod
    def targets(data: SceneData) -> np.ndarray:
        return data.targets

    @staticmethod
    def checksum(data: SceneData) -> int:
        scene = np.array([fingerprint(data.scene, data.pixels)], np.int64)
        return checksum(data.targets, data.pixels, data.is_test, scene)

    @staticmethod
    def input_paths(data: SceneData) -> list[Path]:
        labels = [data.read_with.get(name) for name in ("labels", "test_labels")]
        return [*data.scene.files, *map(Path, filter(None, labels))]

    def split_of(self, data: SceneData, plan: Plan) -> Arrays:
        pixels = data.pixels[plan.train]
        return {"pixels": pixels, "scene": np.array([fingerprint(data.scene, pixels)], np.int64)}

    def roles_in(self, split: Arrays, data: SceneData, is_own_data: bool) -> np.ndarray:
        is_same = split["scene"].item() == fingerprint(data.scene, split["pixels"])
        return np.where(is_same & np.isin(data.pixels, split["pixels"]), TRAIN, NEW)

    @staticmethod
    def preset(architecture: PixelSpec) -> paddle.nn.Layer:
        return PixelNetwork(architecture)

    def untrained(self, architecture: PixelSpec) -> paddle.nn.Layer:
        network = super().untrained(architecture)
        return PixelNetwork(architecture, network) if self.config.is_own else network

    def feeder(self, network: Any, data: Any) -> Feeder:
        kind = OnWindows if self.config.is_own else OnGathered
        return kind(network, data, self.objective, is_new=not self.config.init)

    # Training

    def plans(self, data: SceneData) -> list[Plan]:
        return list(self._plans(data))

    def _plans(self, data: SceneData) -> Iterator[Plan]:
        config, strata = self.config, self.objective.strata(data.targets)
        seeds = range(config.seed, config.seed + config.runs)
        for seed in seeds:
            given, test = self._given(data, seed)
            shapes = self._shapes(data, given)
            is_held, _ = splits.hold_out_shapes(strata[given], shapes, _places(data, given), seed)
            train, held = given[~is_held], splits.some_held(given[is_held], seed)
            if not len(held):
                raise ValueError(f"{data.name} needs two or more training pixels in some class")
            traits = splits.are_scattered(shapes), self.objective.is_measured
            usual = choosing.usual_choice(config.architecture, *traits)
            spec = config.architecture.changed(choice=usual)
            yield Plan(
                seed, spec, train, held, test[:0] if len(test) else held, f"seed {seed}, draft",
                drawn=splits.drawn(train, strata, spec, seed), is_draft=True,
            )  # fmt: skip
            if len(test) or seed == seeds[-1]:
                yield Plan(
                    seed, spec, given, held[:1], test, f"seed {seed}, with all its labels",
                    drawn=splits.drawn(given, strata, spec, seed), refits=True,
                )  # fmt: skip

    def _given(self, data: SceneData, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels that training may use, and the test labels."""
        config, is_given = self.config, ~data.is_test
        if config.train_share or config.train_per_class:
            strata = self.objective.strata(data.targets)
            is_given = splits.at_random(strata, config.train_share, config.train_per_class, seed)
        return np.flatnonzero(is_given), np.flatnonzero(~is_given)

    def _shapes(self, data: SceneData, examples: np.ndarray) -> np.ndarray:
        """Pixels that were drawn at random stand alone."""
        is_random = self.config.train_share or self.config.train_per_class
        return examples if is_random else data.shapes[examples]

    def describe(self, data: SceneData, plans: list[Plan]) -> list[str]:
        (draft, *_), final, scene = plans, plans[-1], data.scene
        shapes = len(np.unique(data.shapes[~data.is_test]))
        labelled = f"{(~data.is_test).sum():,} labelled pixels in {shapes:,} shapes"
        sizes = f"{len(final.train):,} training pixels, of which a draft holds out"
        sizes += f" {len(final.train) - len(draft.train):,}"
        sizes += f", and {len(final.test):,} test pixels" if len(final.test) else ""
        return [
            f"Data: {data.name}, {scene.shape[0]:,}×{scene.shape[1]:,} pixels, {labelled}",
            f"Bands: {'a photo' if scene.is_photo else listed(scene.band_names, scene.num_bands)}",
            f"Split: {self._split(data)}; {sizes}",
        ]

    def _split(self, data: SceneData) -> str:
        config, given = self.config, np.flatnonzero(~data.is_test)
        if config.train_share:
            return f"a random {100 * config.train_share:g}% of each class trains"
        if config.train_per_class:
            return f"{config.train_per_class:,} random pixels of each class train, or at most half"
        if data.is_test.any():
            return "the test labels are given"
        labels = self.objective.strata(data.targets), data.shapes, _places(data, given)
        cut = splits.hold_out_shapes(*labels, config.seed)[1]
        ends = f", or in {cut} class(es) one end of a shape" if cut else ""
        return f"{ESTIMATE}{ends}; the map uses every label"

    def finish(self, data: SceneData, plan: Plan, feeder: Any, trial: Record) -> tuple[Any, Any]:
        objective = self.config.objective_of(plan.architecture)
        known = Known(data.pixels[plan.train], data.targets[plan.train])
        mapper, outputs = Mapper(feeder.network, objective, data.scene, known), None
        if plan.is_draft:
            outputs = self._choose(data, plan, mapper, trial)[: len(plan.test)]
        choice = msgspec.convert(trial["choice"], Choice)
        if outputs is None:
            outputs = mapper.at(data.pixels[plan.test], [choice])[choice]
        if len(plan.test):
            trial |= self._controls(data, plan, mapper)
            if objective.has_classes:
                trial |= class_scores(objective.details(outputs, data.targets[plan.test], {}))
        test = [(outputs, data.targets[plan.test])] if len(plan.test) else []
        return plan.architecture.changed(choice=choice), test

    def _choose(self, data: SceneData, plan: Plan, mapper: Mapper, trial: Record) -> np.ndarray:
        """Returns the outputs at the held-out pixels, each by a choice that has not seen it."""
        held, objective = plan.validation, mapper.objective
        targets, shapes, places = data.targets[held], self._shapes(data, held), _places(data, held)
        outputs = mapper.at(data.pixels[held], choosing.candidates(plan.architecture))
        errors = {choice: _errors(objective, each, targets) for choice, each in outputs.items()}
        trial["choice"] = msgspec.to_builtins(choice := choosing.choose(errors, shapes, places))
        score, fair = objective.score, outputs[choice].copy()
        trial[f"validation_{score}"] = objective.scores(outputs[choice], targets)[score]
        is_odd = choosing.blocks(shapes, places) % 2 == 1
        for half in (is_odd, ~is_odd) if is_odd.any() else ():
            others = {each: values[~half] for each, values in errors.items()}
            fair[half] = outputs[choosing.choose(others, shapes[~half], places[~half])][half]
        return fair

    def _controls(self, data: SceneData, plan: Plan, mapper: Mapper) -> Record:
        """What the bands of each pixel give alone, and what its place gives alone."""
        objective, score = mapper.objective, mapper.objective.score
        nearest = spatial.KDTree(_places(data, plan.train)).query(_places(data, plan.test))[1]
        copied = np.nan_to_num(objective.estimates_for(data.targets[plan.train[nearest]]))
        outputs = {"nearest_label": objective.outputs_for(copied)}
        if not self.config.is_own:
            blind, alone = Mapper(mapper.network, objective, data.scene, None), Choice(False, 0.0)
            outputs["single_pixel"] = blind.at(data.pixels[plan.test], [alone])[alone]
        targets = data.targets[plan.test]
        return {f"{k}_{score}": objective.scores(v, targets)[score] for k, v in outputs.items()}

    def keep(self, data: SceneData, plan: Plan, feeder: Any) -> None:
        pixels, targets = data.pixels[plan.train], data.targets[plan.train]
        scene = np.array([fingerprint(data.scene, pixels)], np.int64)
        self.run.write_arrays(SAMPLES, {"pixels": pixels, "targets": targets, "scene": scene})

    def conclude(self, data: SceneData, metrics: Metrics) -> None:
        mapper, folder = self._mapper(self.trained(), data.scene), self.run.folder
        suffix, overview = map_suffix(data.scene, self.objective.has_classes), Overview(mapper)
        paths = folder / f"predictions{suffix}", folder / f"confidence{suffix}"
        table = write_map(mapper, self.config.legend, *paths, self.progress, overview)
        self.run.write(_TABLE, class_table(table, metrics.results))
        self.run.write_arrays(SAMPLES, self.run.read_arrays(SAMPLES) | overview.arrays())
        choice = msgspec.to_builtins(self.config.architecture.choice)
        metrics.results |= {"split": self._split(data), "choice": choice, "map": paths[0].name}

    def figures(self, metrics: Metrics) -> Figures:
        from ...plotting.maps import figure_size, scene_and_map  # It needs matplotlib.

        samples, config, objective = self.run.read_arrays(SAMPLES), self.config, self.objective
        test = objective.text(metrics.results[f"test_{objective.score}"])
        title = f"{config.dataset}: test {objective.titles[objective.score]} {test}"
        if metrics.results["split"].startswith(ESTIMATE):
            title += ", of a draft on held-out shapes"

        def draw(fig: Any) -> None:
            pictures = samples["bands"], samples["labels"], samples["answers"]
            colours = config.legend.colours if config.legend else None
            scene_and_map(fig, *pictures, objective.names, colours, title)

        with self.run.reading(SAMPLES):
            count = len(objective.names) if config.legend else 1
            return {"map": (draw, *figure_size(samples["labels"].shape, count))}

    # A finished run

    def _mapper(self, network: Any, scene: Scene) -> Mapper:
        samples = self.run.read_arrays(SAMPLES)
        with self.run.reading(SAMPLES):
            known, stored = Known(samples["pixels"], samples["targets"]), samples["scene"].item()
        is_same = stored == fingerprint(scene, known.pixels)
        return Mapper(network, self.objective, scene, known if is_same else None)

    def predict(
        self,
        inputs: Any,
        given: Reading,
        out: PathLike | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> list[Answer]:
        refuse(options, f"is not for {self.run.folder}, which holds a run of pixels")
        path = None if out is None else Path(out).expanduser()
        if path is not None and path.exists() and not overwrite:
            raise ValueError(f"{path} exists; pass another out= or overwrite=True")
        scene = self._scene(inputs.scene if isinstance(inputs, SceneData) else inputs)
        mapper = self._mapper(self.network, scene)
        if mapper.known is not None:
            note(f"{scene.name} is the scene that was labelled, so its labels are spread too")
        if path is None:
            note("no map is written; for one, pass out=")
        return write_map(mapper, self.config.legend, path, None, self.progress)

    def printed(self, answers: list[Answer]) -> Rows:
        return printed_table(answers)

    def tested(self, dataset: Any, given: Reading) -> Tested | None:
        if dataset is None:
            return None
        if isinstance(dataset, SceneData):
            chosen = dataset.is_test if dataset.is_test.any() else ~dataset.is_test
            scene, pixels = self._scene(dataset.scene), dataset.pixels[chosen]
            targets = self.own_targets(dataset, dataset.targets[chosen])
        else:
            scene, pixels, targets = self._truth(dataset, given)
        mapper, choice = self._mapper(self.network, scene), self.config.architecture.choice
        count = len(pixels)
        if mapper.known is not None and (is_seen := np.isin(pixels, mapper.known.pixels)).any():
            if is_seen.all():
                raise ValueError("the run was trained on all of these labels; give others to test")
            pixels, targets = pixels[~is_seen], targets[~is_seen]
        return Tested([(mapper.at(pixels, [choice])[choice], targets)], count - len(pixels))

    def _truth(self, dataset: Any, given: Reading) -> tuple[Scene, np.ndarray, np.ndarray]:
        """From labels for the run's own scene, or a list of a scene's files and then its labels."""
        config, stored = self.config, self.config.read_with
        *files, labels = dataset if isinstance(dataset, list | tuple) else [dataset]
        source = files[0] if len(files) == 1 and not isinstance(files[0], os.PathLike) else files
        scene = self._scene(
            source if files else stored.get("scene") or self.load(None, given).scene
        )
        options: Any = {name: stored.get(name) for name in ("label_column", "unlabelled")}
        about = config.class_names, config.legend, config.objective
        return scene, *read_truth(labels, scene, *about, encoding=given.encoding, **options)

    def exportable(self) -> Exportable:
        network, spec, samples = self.network, self.config.architecture, []
        for shape in ((5, 3), (40, 37)):
            noise = np.random.default_rng(0).normal(size=(*shape, spec.num_bands))
            bands = network.mean.numpy() + network.std.numpy() * noise
            samples.append(SceneData("sample", bands, np.ones(shape), objective="regression"))
        meaning = "the bands of each pixel that has data, not scaled"
        inputs = {"x": Input([None, spec.num_bands], "float32", meaning)}
        if spec.choice.context:
            inputs = graph_inputs(spec.num_bands, {"positions": 2}, meaning)
        about = {"band_names": self.config.band_names, "spreading": "not included"}
        legend = self.config.legend and {"class_values": self.config.legend.values}
        return Exportable(inputs, samples, about | (legend or {}))


def _places(data: SceneData, examples: np.ndarray) -> np.ndarray:
    return np.transpose(np.divmod(data.pixels[examples], data.scene.shape[1]))


def _errors(objective: Objective, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if objective.has_classes:
        return 1.0 * (objective.guess(outputs) != targets)
    return np.nanmean(np.square((objective.guess(outputs) - targets) / objective.std), axis=1)
