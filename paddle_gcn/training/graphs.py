"""Cross-validate a classifier of whole graphs into a run folder."""

from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..checks import PathLike, require_choice, require_count
from ..data.graph_data import GraphData
from ..data.splits import fold_numbers, hold_out
from ..graph.graph import Graph
from ..models.stored import choose_scaling
from ..models.whole_graph import GraphClassifier
from ..presets import GRAPH_PRESETS, READOUTS, Recipe, choose
from .batches import Batches
from .figures import draw_run
from .fit import fit
from .run import Run
from .scores import predict_logits, totals
from .trials import Trial, store_trials

_VALIDATION_SHARE = 0.1


def train_graphs(
    data: GraphData,
    out: PathLike,
    *,
    model: str = "gin",
    folds: int = 10,
    readout: str = "sum",
    top_k: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Cross-validate a preset on stratified folds, write the folder `out`, and return its metrics.

    Each fold is tested once, after the last epoch. A tenth of the other graphs is held out for
    validation, and the folder keeps the network that did best there. `top_k` is the share of
    the nodes that a `TopKPool` keeps after the middle layer.

    >>> data = pg.load_graphs("my_molecules")
    >>> len(train_graphs(data, "runs/rings", folds=2, epochs=3, progress=False)["trials"])
    2
    """
    architecture, recipe = choose(GRAPH_PRESETS, model)
    recipe = recipe.overridden(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate)
    require_choice("readout", readout, READOUTS)
    if require_count("folds", folds, minimum=2) > len(data.graphs):
        raise ValueError(f"{data.name} has {len(data.graphs)} graphs; ask for fewer folds")
    if len(np.unique(data.labels)) < 2 or np.bincount(data.labels).max() < 4:
        raise ValueError(f"{data.name} is too small: give two or more classes of four graphs each")
    architecture = architecture | {"readout": readout, "top_k": top_k}
    if model in ("gine", "gated"):
        features = data.graphs[0].edge_features
        architecture["options"] = {
            "num_edge_features": 0 if features is None else features.shape[1]
        }
    run, seed = Run(out), require_count("seed", seed, minimum=0)
    run.require_free(overwrite)

    numbers = fold_numbers(data.labels, folds, seed)
    trials = [
        _trial(
            data, numbers == k, architecture, recipe, seed + k, f"fold {k + 1}/{folds}", progress
        )
        for k in range(folds)
    ]
    config = {"task": "graphs", "model": model, "dataset": data.name, "seed": seed}
    metrics = store_trials(run, trials, config | {"class_names": data.class_names})
    metrics["test_size"] = len(data.graphs)
    draw_run(run, metrics)
    run.finish(metrics)
    return metrics


class _OnGraphs(paddle.nn.Layer):
    """Maps graph numbers to logits, since `paddle.Model` passes tensors and no graph."""

    def __init__(self, network: GraphClassifier, data: GraphData) -> None:
        super().__init__()
        self.network, self._data = network, data

    def forward(self, numbers: Tensor) -> Tensor:
        chosen = numbers.tolist()
        x = np.concatenate([self._data.features[number] for number in chosen], dtype=np.float32)
        batch = Graph.batch(self._data.graphs[number] for number in chosen)
        return self.network(paddle.to_tensor(x), graph=batch)


def _trial(
    data: GraphData, is_test: np.ndarray, architecture: dict[str, Any], recipe: Recipe,
    seed: int, label: str, progress: bool,
) -> Trial:  # fmt: skip
    test, rest = np.flatnonzero(is_test), np.flatnonzero(~is_test)
    train, validation = (
        rest[part] for part in hold_out(data.labels[rest], _VALIDATION_SHARE, seed)
    )
    features = np.concatenate([data.features[number] for number in train])
    architecture = architecture | {
        "num_signals": features.shape[1],
        "num_classes": len(data.class_names),
        "scaling": choose_scaling(features, allow_rows=False),
        "mean_nodes": len(features) / len(train),
    }
    paddle.seed(seed)
    task = _OnGraphs(GraphClassifier._from_architecture(architecture), data)
    history = fit(
        task,
        Batches(train, data.labels, len(data.class_names), recipe, seed),
        lambda: totals(predict_logits(task, validation, 128), data.labels[validation]),
        label=label,
        progress=progress,
    )
    predicted = predict_logits(task, test, 128).argmax(axis=1)
    return Trial(task.network, history, recipe, seed, data.labels[test], predicted)
