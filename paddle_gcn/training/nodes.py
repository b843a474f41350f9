"""Train a classifier of the nodes of one graph."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import paddle
from scipy import sparse

from ..checks import PathLike, require_count
from ..data.nodes.data import NodeData, has_features, with_features
from ..data.tables import to_csv
from ..models.scaling import choose_scaling
from ..presets import NODE_PRESETS
from ..runs.folder import PREDICTIONS, SAMPLES, Run
from ..runs.records import NodeConfig
from ..runs.scores import log_softmax
from ..runs.tasks.tensor_form import fields_of
from ..runs.watching import calls_to
from .depth import study_depth
from .node_feeders import OnLabels, OnNodes, OnSampledNodes
from .pipeline import Request, train
from .starting import Start
from .task import Feeder, Plan, Task, checksum, listed

_MOST_DRAWN_NODES = 3000
_HIDDEN_PARTS = 4  # Without features, each step predicts a quarter of the labels from the rest.
_MOST_RUNS, _MOST_DEPTH, _MOST_NEIGHBOURS = 10_000, 1024, 1_000_000


def train_nodes(
    data: NodeData,
    out: PathLike,
    *,
    model: Any = "gcn",
    runs: int = 1,
    init: PathLike | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    hidden: int | None = None,
    neighbours: Sequence[int] | None = None,
    depths: Sequence[int] = (),
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a network `runs` times from `seed` on, write the folder `out`, and return its metrics.

    Each run stops early on the validation nodes and restores its best weights. The folder keeps
    the run that validated best, with its prediction for every node.

    Args:
        data: the graph, with its training and validation nodes.
        out: the run folder.
        model: a preset's name, your own network, or a function that builds one, which several
            runs need. It is called as `network(x, graph=graph)` with the `[N, C]` features as
            they are, and gives logits.
        runs: how many seeds.
        dropout, hidden: a preset's dropout and width.
        neighbours: for "sage-sampled", how many to sample at each hop. It has a layer a hop.
        depths: also train a preset at these depths, to plot over-smoothing in `depth.png`.
        init, epochs, batch_size, learning_rate, seed, resume, overwrite, progress: as in
            `train_images`.

    >>> metrics = train_nodes(pg.load_nodes("my_graph"), "runs/club", runs=2, progress=False)
    >>> len(metrics["trials"])
    2
    """
    recipe: dict[str, Any] = {
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
    }
    if neighbours is not None:
        hops = [require_count("neighbours", count, 1, _MOST_NEIGHBOURS) for count in neighbours]
        recipe["neighbours"] = hops or None
    depths = sorted({require_count("each of depths", n, 1, _MOST_DEPTH) for n in depths})
    runs = require_count("runs", runs, maximum=_MOST_RUNS)
    task = _Nodes(data, {"dropout": dropout, "hidden": hidden}, recipe, runs, tuple(depths))
    return train(task, NODE_PRESETS, Request(out, model, init, seed, resume, overwrite, progress))


@dataclass
class _Nodes(Task):
    data: NodeData
    shape: dict[str, Any]
    recipe: dict[str, Any]
    runs: int
    depths: tuple[int, ...]
    name = "nodes"

    def adapt(self, earlier: NodeConfig) -> None:
        if earlier.architecture.labelled_nodes:
            raise ValueError("a run without features has learned only its own graph; drop init=")
        self.data = with_features(
            self.data, earlier.feature_names, earlier.architecture.num_signals
        )

    def configure(self, start: Start, common: dict[str, Any]) -> NodeConfig:
        data, is_sampled = self.data, bool(start.recipe.neighbours)
        if not (len(data.train) and len(data.validation)):
            raise ValueError(f"{data.name} needs training and validation nodes; label more")
        if "neighbours" in self.recipe and not is_sampled:
            raise ValueError("neighbours= is only for model=sage-sampled")
        if self.depths and (is_sampled or start.is_own or start.earlier):
            raise ValueError("depths= is only for a new preset that trains on the whole graph")
        if start.architecture.layer == "cheb" and data.graph.is_directed:
            raise ValueError("model=cheb needs an undirected graph; drop directed=True")
        recipe, fields = start.recipe.changed(**self.recipe), fields_of([data.graph])
        spec = start.shaped(depth=len(recipe.neighbours) or None, **self.shape)
        spec = spec.changed(num_signals=data.features.shape[1], num_classes=len(data.class_names))
        if not start.is_own:
            fields = {"weights": 1} if "weights" in fields else {}
        can_spread = not (start.is_own or start.earlier or is_sampled or spec.layer == "dense")
        if can_spread and not has_features(data):
            spec = spec.changed(labelled_nodes=data.graph.num_nodes, num_signals=spec.num_classes)
            batch = min(recipe.batch_size, -(-len(data.train) // _HIDDEN_PARTS))
            recipe = recipe.changed(batch_size=batch)
        elif not (start.is_own or start.earlier):
            spec = spec.changed(scaling=choose_scaling(data.features, allow_rows=True))
        return NodeConfig(
            architecture=spec,
            recipe=recipe,
            directed=data.read_with.get("directed", data.graph.is_directed),
            num_nodes=data.graph.num_nodes,
            feature_names=data.feature_names,
            fields=fields,
            runs=self.runs,
            depths=self.depths,
            **common,
        )

    def checksum(self) -> int:
        graph, labels = self.data.graph, self.labels.astype("<i8")
        x = self.data.features
        features = (x.data, x.indices, x.indptr) if sparse.issparse(x) else (x,)
        return checksum(labels, *self._parts(), *features, graph.edges, graph.weights)

    def _parts(self) -> list[np.ndarray]:
        parts = self.data.train, self.data.validation, self.data.test
        return [np.asarray(part, np.int64) for part in parts]

    def describe(self, config: NodeConfig, plans: list[Plan]) -> list[str]:
        graph, spec = self.data.graph, config.architecture
        edges = f"{graph.num_edges:,} directed edges"
        if not graph.is_directed:
            edges = f"{(np.diff(graph.edges, axis=0) >= 0).sum():,} undirected edges"
        weighted = ", weighted" if "weights" in config.fields else ""
        scaling = {"rows": "; each row is scaled to a sum of 1"}.get(spec.scaling.kind, "")
        features = listed(config.feature_names, spec.num_signals) + scaling
        if spec.labelled_nodes:
            features = "none, so the network learns from the training labels along the edges"
        elif config.feature_names == []:
            features = "none, so each node gets a vector of its own"
        return [
            f"Data: {self.data.name}, {graph.num_nodes:,} nodes, {edges}{weighted}",
            f"Features: {features}",
            plans[0].split(),
        ]

    def plans(self, config: NodeConfig) -> list[Plan]:
        def plan(seed: int, depth: int, study: Any = None) -> Plan:
            spec = msgspec.structs.replace(config.architecture, depth=depth)
            label = f"seed {seed}" if config.is_own else f"seed {seed}, {depth} layers"
            return Plan(seed, spec, train, validation, test, label, study)

        (train, validation, test), seeds = (
            self._parts(),
            range(config.seed, config.seed + config.runs),
        )
        study = functools.partial(study_depth, self.data)
        plans = [plan(seed, config.architecture.depth) for seed in seeds]
        return plans + [plan(config.seed, depth, study) for depth in config.depths]

    def feeder(self, network: paddle.nn.Layer, config: NodeConfig) -> Feeder:
        kind = OnSampledNodes if config.recipe.neighbours else OnNodes
        kind = OnLabels if config.architecture.labelled_nodes else kind
        return kind(network, self.data, config.recipe)

    def keep(self, run: Run, feeder: OnNodes, test_logits: np.ndarray) -> None:
        data, nodes = self.data, np.arange(self.data.graph.num_nodes)
        logits, names = feeder.logits(nodes), np.array([*data.class_names, ""], object)
        splits = np.full(len(nodes), "", object)
        for name, part in zip(("train", "validation", "test"), self._parts(), strict=True):
            splits[part] = name
        confidence = [f"{value:.4f}" for value in np.exp(log_softmax(logits).max(axis=1))]
        ids, predicted = data.node_ids or nodes, names[logits.argmax(axis=1)]
        rows = zip(ids, predicted, confidence, names[data.labels], splits, strict=True)
        run.write(
            PREDICTIONS, to_csv([("id", "prediction", "confidence", "label", "split"), *rows])
        )

        layers = [each for each in feeder.network.sublayers() if each.parameters(False)]
        inputs = [call.x for call in calls_to(layers[1:], feeder.everywhere)]
        hidden = [x for x in inputs if list(getattr(x, "shape", ())[:-1]) == [len(nodes)]]
        drawn = np.random.default_rng(0).permutation(nodes)[:_MOST_DRAWN_NODES]
        embedding = hidden[-1].numpy() if hidden else logits
        samples = {"embedding": embedding[drawn], "labels": data.labels[drawn]}
        if isinstance(feeder, OnLabels):
            samples["ids/json"] = np.frombuffer(json.dumps(list(map(str, ids))).encode(), np.uint8)
        run.write_arrays(SAMPLES, samples)
