"""Cross-validate a classifier of whole graphs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..checks import PathLike, require_choice, require_count
from ..data.graphs.data import GraphData
from ..data.splits import fold_numbers, hold_out
from ..models.scaling import choose_scaling
from ..presets import GRAPH_PRESETS, READOUTS
from ..runs.records import GraphConfig
from ..runs.tasks.graphs import matched, on_graphs
from ..runs.tasks.tensor_form import fields_of
from .pipeline import Request, train
from .starting import Start
from .task import Feeder, Plan, Task, checksum, listed

_VALIDATION_SHARE = 0.1
_READ_EDGE_FEATURES = ("gine", "gated")


def train_graphs(
    data: GraphData,
    out: PathLike,
    *,
    model: Any = "gin",
    folds: int = 10,
    readout: str = "sum",
    top_k: float | None = None,
    hidden: int | None = None,
    init: PathLike | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Cross-validate a network on stratified folds, write the folder `out`, and return its metrics.

    Each fold is tested once, after the last epoch. A tenth of the other graphs is held out for
    validation, and the folder keeps the network that did best there.

    Args:
        data: the labelled graphs.
        out: the run folder.
        model: a preset's name, or a function that builds your own network. That is called as
            `network(x, graph=batch)` with the `[N, C]` features as they are, and gives logits.
        folds: how many.
        readout: a preset's "sum", "mean" or "max" over the nodes.
        top_k: the share of the nodes that a preset's `TopKPool` keeps after the middle layer.
        hidden: the width of a preset's layers.
        init, epochs, batch_size, learning_rate, seed, resume, overwrite, progress: as in
            `train_images`.

    >>> data = pg.load_graphs("my_molecules")
    >>> len(train_graphs(data, "runs/rings", folds=2, epochs=3, progress=False)["trials"])
    2
    """
    require_choice("readout", readout, READOUTS)
    shape = {"readout": None if readout == "sum" else readout, "top_k": top_k, "hidden": hidden}
    recipe = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    request = Request(out, model, init, seed, resume, overwrite, progress)
    return train(_Graphs(data, shape, recipe, folds), GRAPH_PRESETS, request)


@dataclass
class _Graphs(Task):
    data: GraphData
    shape: dict[str, Any]
    recipe: dict[str, Any]
    folds: int
    name = "graphs"

    def adapt(self, earlier: GraphConfig) -> None:
        self.data = matched(self.data, earlier)

    def configure(self, start: Start, common: dict[str, Any]) -> GraphConfig:
        data, folds = self.data, require_count("folds", self.folds, minimum=2)
        if data.labels.max() < 0:
            raise ValueError(f"{data.name} has no labels for its graphs; add them")
        if folds > len(labels := data.labels[data.labels >= 0]):
            raise ValueError(f"{data.name} has {len(labels)} graphs; ask for fewer folds")
        if len(np.unique(labels)) < 2 or np.bincount(labels).max() < 4:
            raise ValueError(
                f"{data.name} is too small: give two or more classes of four graphs each"
            )
        sizes = {"num_signals": data.features[0].shape[1], "num_classes": len(data.class_names)}
        spec, fields = start.shaped(**self.shape).changed(**sizes), fields_of(data.graphs)
        if spec.layer in _READ_EDGE_FEATURES and not start.earlier:
            spec = spec.changed(options={"num_edge_features": fields.get("edge_features", 0)})
        if not start.is_own:
            fields.pop("positions", None)
            if not spec.options.get("num_edge_features"):
                fields.pop("edge_features", None)
        return GraphConfig(
            architecture=spec,
            recipe=start.recipe.changed(**self.recipe),
            feature_names=data.feature_names,
            edge_feature_names=data.edge_feature_names,
            fields=fields,
            folds=folds,
            **common,
        )

    def checksum(self) -> int:
        parts = ((g.edges, g.weights, g.edge_features) for g in self.data.graphs)
        of_edges = (array for part in parts for array in part if array is not None)
        return checksum(self.labels.astype("<i8"), *self.data.features, *of_edges)

    def describe(self, config: GraphConfig, plans: list[Plan]) -> list[str]:
        data, nodes = self.data, sum(graph.num_nodes for graph in self.data.graphs)
        lines = [
            f"Data: {data.name}, {len(data.graphs):,} graphs with {nodes:,} nodes",
            f"Features: {listed(data.feature_names, config.architecture.num_signals)}",
            f"{plans[0].split()} in the first of {len(plans)} folds",
        ]
        if (given := data.graphs[0].edge_features) is not None:
            use = "" if "edge_features" in config.fields else f", which {config.model} does not use"
            lines.insert(
                2, f"Edge features: {listed(data.edge_feature_names, given.shape[1])}{use}"
            )
        return lines

    def plans(self, config: GraphConfig) -> list[Plan]:
        known = np.flatnonzero(self.labels >= 0)
        numbers, plans = fold_numbers(self.labels[known], config.folds, config.seed), []
        for k in range(config.folds):
            test, rest, seed = (
                known[numbers == k],
                known[numbers != k],
                config.seed + k,
            )
            parts = [rest[part] for part in hold_out(self.labels[rest], _VALIDATION_SHARE, seed)]
            spec = config.architecture
            if not (config.init or config.is_own):
                features = np.concatenate([self.data.features[number] for number in parts[0]])
                scaling = choose_scaling(features, allow_rows=False)
                spec = spec.changed(scaling=scaling, mean_nodes=len(features) / len(parts[0]))
            plans.append(Plan(seed, spec, parts[0], parts[1], test, f"fold {k + 1}/{config.folds}"))
        return plans

    def feeder(self, network: paddle.nn.Layer, config: GraphConfig) -> Feeder:
        return _OnGraphs(network, self.data)


class _OnGraphs(Feeder):
    def __init__(self, network: paddle.nn.Layer, data: GraphData) -> None:
        super().__init__(network)
        self._data = data

    def forward(self, numbers: Tensor) -> Tensor:
        return on_graphs(self.network, self._data, numbers.tolist())
