"""Train a node classifier into a run folder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from ..checks import PathLike, require_count, require_rate
from ..data.graph_data import NodeData
from ..data.tables import to_csv
from ..graph.sampling import sample_blocks, without_nodes
from ..layers.smoothness import laplacian_regularizer
from ..models.node import NodeClassifier
from ..models.stored import choose_scaling
from ..presets import NODE_PRESETS, Recipe, choose
from .batches import Batches
from .figures import draw_run
from .fit import fit
from .run import PREDICTIONS, SAMPLES, Run
from .scores import log_softmax, totals
from .trials import Trial, best_trial, store_trials

_MOST_DRAWN_NODES = 3000


def train_nodes(
    data: NodeData,
    out: PathLike,
    *,
    model: str = "gcn",
    runs: int = 1,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    hidden: int | None = None,
    neighbours: Sequence[int] | None = None,
    depths: Sequence[int] = (),
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Train a preset `runs` times from `seed` on, write the folder `out`, and return its metrics.

    Each run stops early on the validation nodes and restores its best weights. The folder keeps
    the run that validated best, with its prediction for every node. An option left at None
    takes the preset's value.

    Args:
        neighbours: for "sage-sampled", how many to sample at each hop. It has a layer a hop.
        depths: also train networks of these depths, to plot over-smoothing in `depth.png`.

    >>> metrics = train_nodes(pg.load_nodes("my_graph"), "runs/club", runs=2, progress=False)
    >>> len(metrics["trials"])
    2
    """
    architecture, recipe = choose(NODE_PRESETS, model)
    if (neighbours is not None and not recipe.neighbours) or (depths and recipe.neighbours):
        raise ValueError("--neighbours is only for --model sage-sampled, and --depths is not")
    if model == "cheb" and data.graph.is_directed:
        raise ValueError("--model cheb needs an undirected graph; drop --directed")
    hops = tuple(require_count("neighbours", count) for count in neighbours or recipe.neighbours)
    recipe = recipe.overridden(
        epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, neighbours=hops
    )
    architecture = architecture | {
        "num_signals": data.features.shape[1],
        "num_classes": len(data.class_names),
        "scaling": choose_scaling(data.features, allow_rows=True),
        "depth": len(hops) or architecture["depth"],
        "hidden": architecture["hidden"] if hidden is None else require_count("hidden", hidden),
        "dropout": architecture["dropout"] if dropout is None else require_rate("dropout", dropout),
    }
    seed = require_count("seed", seed, minimum=0)
    seeds = range(seed, seed + require_count("runs", runs))
    depths = sorted({require_count("each of depths", depth) for depth in depths})
    run = Run(out)
    run.require_free(overwrite)

    trials = [_trial(data, architecture, recipe, each, progress) for each in seeds]
    by_depth = [
        _at_depth(data, architecture | {"depth": n}, recipe, seed, progress) for n in depths
    ]
    config = {
        "task": "nodes",
        "model": model,
        "dataset": data.name,
        "data_source": data.source,
        "directed": data.graph.is_directed,
        "class_names": data.class_names,
        "seed": seed,
    }
    metrics = store_trials(run, trials, config) | {"test_size": len(data.test), "depths": by_depth}
    _write_nodes(run, data, best_trial(trials).network)
    draw_run(run, metrics)
    run.finish(metrics)
    return metrics


class _OnNodes(paddle.nn.Layer):
    """Maps node numbers to logits, since `paddle.Model` passes tensors and no graph."""

    def __init__(self, network: NodeClassifier, data: NodeData, neighbours: Sequence[int]) -> None:
        super().__init__()
        self.network, self._graph, self._neighbours = network, data.graph, neighbours
        self._x = network._scaled(paddle.to_tensor(data.features, dtype="float32"))
        if neighbours:  # Inductive: training never sees a validation or a test node.
            held_out = np.r_[data.validation, data.test].astype(np.int64)
            self._seen = without_nodes(data.graph.adjacency, held_out)

    def forward(self, nodes: Tensor) -> Tensor:
        if not self._neighbours:
            self._logits = self.network._outputs(self._x, self._graph)[-1]
            return paddle.index_select(self._logits, nodes)
        random = np.random.default_rng(int(paddle.randint(0, 2**31 - 1, [])))
        inputs, blocks = sample_blocks(self._seen, nodes.numpy(), self._neighbours, random)
        return self.network._sampled_logits(
            paddle.gather(self._x, paddle.to_tensor(inputs)), blocks
        )

    def roughness(self) -> Tensor:
        """The last step's mean squared difference in class probabilities across an edge."""
        beliefs = paddle.nn.functional.softmax(self._logits)
        return (
            2 * laplacian_regularizer(beliefs, self._graph) / max(self._graph.degrees.sum(), 1e-9)
        )

    @paddle.no_grad()
    def outputs(self) -> list[Tensor]:
        """Each layer's output on the whole graph, in eval mode."""
        self.eval()
        return self.network._outputs(self._x, self._graph)


def _trial(
    data: NodeData, architecture: dict[str, Any], recipe: Recipe, seed: int, progress: bool
) -> Trial:
    paddle.seed(seed)
    task = _OnNodes(NodeClassifier._from_architecture(architecture), data, recipe.neighbours)

    def logits(nodes: np.ndarray) -> np.ndarray:
        return task.outputs()[-1].numpy()[np.asarray(nodes, np.int64)]

    history = fit(
        task,
        Batches(np.asarray(data.train, np.int64), data.labels, len(data.class_names), recipe, seed),
        lambda: totals(logits(data.validation), data.labels[data.validation]),
        penalty=(lambda: recipe.smoothness * task.roughness()) if recipe.smoothness else None,
        label=f"seed {seed}, {architecture['depth']} layers",
        progress=progress,
    )
    labels = data.labels[np.asarray(data.test, np.int64)]
    return Trial(task.network, history, recipe, seed, labels, logits(data.test).argmax(axis=1))


def _at_depth(
    data: NodeData, architecture: dict[str, Any], recipe: Recipe, seed: int, progress: bool
) -> dict[str, float]:
    """The validation accuracy, and the energy of the logits and of Âᵏ X, which learns nothing."""
    trial = _trial(data, architecture, recipe, seed, progress)
    task, a_hat = _OnNodes(trial.network, data, ()), data.graph.renormalized()
    smoothed = task._x.numpy()
    for _ in range(architecture["depth"]):
        smoothed = a_hat @ smoothed
    return {
        "depth": architecture["depth"],
        "accuracy": trial.scores()["validation_accuracy"],
        "energy": _energy(task.outputs()[-1].numpy().astype(float), a_hat),
        "smoothing_energy": _energy(smoothed, a_hat),
    }


def _energy(h: np.ndarray, a_hat: Any) -> float:
    """The Dirichlet energy tr(Hᵀ (I − Â) H), over tr(Hᵀ H) so that the scale drops out."""
    return float(np.vdot(h, h - a_hat @ h) / max(np.vdot(h, h), 1e-300))


def _write_nodes(run: Run, data: NodeData, network: NodeClassifier) -> None:
    outputs = _OnNodes(network, data, ()).outputs()
    hidden, logits = outputs[max(0, len(outputs) - 2)].numpy(), outputs[-1].numpy()
    names, nodes = np.array([*data.class_names, ""], object), data.graph.num_nodes
    splits = np.full(nodes, "", object)
    for name in ("train", "validation", "test"):
        splits[np.asarray(getattr(data, name), np.int64)] = name
    confidence = [f"{value:.4f}" for value in np.exp(log_softmax(logits).max(axis=1))]
    ids, predicted = data.node_ids or range(nodes), names[logits.argmax(axis=1)]
    rows = zip(ids, predicted, confidence, names[data.labels], splits, strict=True)
    run.write(PREDICTIONS, to_csv([("id", "prediction", "confidence", "label", "split"), *rows]))
    drawn = np.random.default_rng(0).permutation(nodes)[:_MOST_DRAWN_NODES]
    run.write_arrays(SAMPLES, {"embedding": hidden[drawn], "labels": data.labels[drawn]})
