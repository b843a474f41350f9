"""Start a run on whole graphs: from the user's options to its config."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...checks import PathLike, as_array, require_choice, require_count
from ...notices import note
from ...objectives import objective_named
from ...runs.tensor_form import fields_of
from ...training.pipeline import Request, train
from ...training.starting import Start
from .data import GraphData
from .presets import READOUTS
from .task import GraphConfig, Graphs

_READ_EDGE_FEATURES = ("gine", "gated")


def train_graphs(
    data: GraphData,
    out: PathLike,
    *,
    model: Any = "gin",
    loss: Any = None,
    folds: int = 10,
    split: Sequence[Any] | None = None,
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
            `network(x, graph=batch)` with the `[N, C]` features as they are, and gives a row of
            outputs for each graph.
        folds: how many.
        split: in place of folds, the numbers of the training, validation and test graphs.
        readout: a preset's "sum", "mean" or "max" over the nodes.
        top_k: the share of the nodes that a preset's `TopKPool` keeps after the middle layer.
        hidden: the width of a preset's layers.
        loss, init, epochs, batch_size, learning_rate, seed, resume, overwrite, progress: as in
            `train_images`.

    >>> data = pg.load_graphs("my_molecules")
    >>> len(train_graphs(data, "runs/rings", folds=2, epochs=3, progress=False)["trials"])
    2
    """
    require_choice("readout", readout, READOUTS)
    shape = {"readout": None if readout == "sum" else readout, "top_k": top_k, "hidden": hidden}
    recipe = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    if split is not None and folds != 10:
        raise ValueError("split= takes the place of folds=; give only one")
    configure = functools.partial(_configure, shape, recipe, folds, split)
    request = Request(out, model, loss, init, seed, resume, overwrite, progress)
    return train(Graphs, data, configure, request)


def _configure(
    shape: Any, recipe: Any, folds: int, split: Any, data: GraphData, start: Start, common: Any
) -> GraphConfig:
    objective = objective_named(data.objective)
    if (strata := objective.strata(data.labels)).max() < 0:
        raise ValueError(
            f"{data.name} has no labels for its graphs; add them, or if it has "
            "numbers to predict, pass objective=regression"
        )
    if split is None:
        _require_folds(data.name, strata[strata >= 0], folds, objective.has_classes)
    sizes = {"num_signals": data.features[0].shape[1], "num_classes": len(data.class_names)}
    spec, fields = start.shaped(**shape).changed(**sizes), fields_of(data.graphs)
    if spec.layer in _READ_EDGE_FEATURES and not start.earlier:
        spec = spec.changed(options={"num_edge_features": fields.get("edge_features", 0)})
    if not start.is_own:
        fields.pop("positions", None)
        if not spec.options.get("num_edge_features"):
            fields.pop("edge_features", None)
    return GraphConfig(
        architecture=spec,
        recipe=start.recipe.changed(**recipe),
        feature_names=data.feature_names,
        edge_feature_names=data.edge_feature_names,
        columns=data.columns,
        fields=fields,
        folds=int(folds) if split is None else 1,
        split=None if split is None else _checked_split(split, strata >= 0),
        **common,
    )


def _require_folds(name: str, strata: np.ndarray, folds: int, has_classes: bool) -> None:
    if require_count("folds", folds, minimum=2) > len(strata):
        raise ValueError(f"{name} has {len(strata)} graphs; ask for fewer folds")
    if len(np.unique(strata)) < 1 + has_classes or np.bincount(strata).max() < 4:
        wanted = "two or more classes of four graphs each" if has_classes else "more graphs"
        raise ValueError(f"{name} is too small: give {wanted}")


def _checked_split(split: Any, is_known: np.ndarray) -> Any:
    parts, count = [as_array(part) for part in split], len(is_known)
    if len(parts) != 3 or any(p.ndim != 1 or (p.size and p.dtype.kind not in "iu") for p in parts):
        raise ValueError("split= must be three lists of graph numbers: train, validation and test")
    used = np.concatenate([part.astype(np.int64) for part in parts])
    if len(outside := used[(used < 0) | (used >= count)]):
        raise ValueError(f"split= names graph {outside[0]}, but the graphs are 0 to {count - 1}")
    if (uses := np.bincount(used, minlength=1)).max() > 1:
        raise ValueError(f"split= has graph {uses.argmax()} twice; a graph is in one part at most")
    if unknown := int((~is_known[used]).sum()):
        note(f"{unknown:,} graphs of the split have no label, and are left out")
    train, validation, test = ([n for n in part.tolist() if is_known[n]] for part in parts)
    if not (train and validation):
        raise ValueError("split= needs labelled graphs for training and for validation")
    return train, validation, test
