"""Train on a set of graphs: turn the user's options into a run's config."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...checks import PathLike, as_array, require_count
from ...notices import note
from ...objectives import objective_named
from ...runs.tensor_form import fields_of
from ...training.initialization import Initialization
from ...training.options import with_keywords
from ...training.pipeline import train
from ...training.trainer import Trainer
from .data import GraphData
from .options import GraphOptions
from .task import GraphConfig, Graphs

_LAYERS_WITH_EDGE_FEATURES = ("gine", "gated")
_FOLDS = 10


@with_keywords(GraphOptions)
def train_graphs(data: GraphData, out: PathLike, options: GraphOptions) -> dict[str, Any]:
    """Train a graph classification or regression model, write the folder `out`, and return metrics.

    It uses stratified cross-validation. Each fold is tested once, after the last epoch. A tenth of
    the other graphs is held out for validation, and the folder keeps the network with the best
    validation score.

    Args:
        data: the labelled graphs.
        out: the run folder.

    >>> data = pg.load_graphs("my_molecules")
    >>> len(train_graphs(data, "runs/rings", folds=2, epochs=3, progress=False)["trials"])
    2
    """
    return train(GraphTrainer, data, out, options)


class GraphTrainer(Trainer):
    task_type = Graphs

    @classmethod
    def configure(
        cls, data: GraphData, options: GraphOptions, start: Initialization
    ) -> GraphConfig:
        objective = objective_named(data.objective)
        strata = objective.strata(data.labels)
        if strata.max() < 0:
            raise ValueError(
                f"{data.name} has no labels for its graphs; add them, or if it has "
                "regression targets, pass objective=regression"
            )
        if options.split is None:
            folds = _FOLDS if options.folds is None else options.folds
            _require_folds(data.name, strata[strata >= 0], folds, objective.has_classes)
            split = None
        else:
            folds = 1
            split = _checked_split(options.split, strata >= 0)
        spec = start.shaped().changed(
            num_signals=data.features[0].shape[1], num_classes=len(data.class_names)
        )
        fields = fields_of(data.graphs)
        if spec.layer in _LAYERS_WITH_EDGE_FEATURES and not start.pretrained:
            spec = spec.changed(options={"num_edge_features": fields.get("edge_features", 0)})
        if not start.is_custom:
            fields.pop("positions", None)
            if not spec.options.get("num_edge_features"):
                fields.pop("edge_features", None)
        return start.config(
            GraphConfig,
            data,
            spec,
            recipe=options.applied_to(start.recipe),
            feature_names=data.feature_names,
            edge_feature_names=data.edge_feature_names,
            columns=data.columns,
            fields=fields,
            folds=int(folds),
            split=split,
        )


def _require_folds(name: str, strata: np.ndarray, folds: int, has_classes: bool) -> None:
    if require_count("folds", folds, minimum=2) > len(strata):
        raise ValueError(f"{name} has {len(strata)} graphs; ask for fewer folds")
    fewest_strata = 2 if has_classes else 1
    if len(np.unique(strata)) < fewest_strata or np.bincount(strata).max() < 4:
        wanted = "two or more classes of four graphs each" if has_classes else "more graphs"
        raise ValueError(f"{name} is too small: give {wanted}")


def _checked_split(
    split: Sequence[ArrayLike], is_labelled: np.ndarray
) -> tuple[list[int], list[int], list[int]]:
    """The user's training, validation and test indices, without the unlabelled graphs."""
    splits = [as_array(indices) for indices in split]
    if len(splits) != 3 or not all(map(_is_index_list, splits)):
        raise ValueError("split= must be three lists of graph indices: train, validation and test")

    count = len(is_labelled)
    used = np.concatenate([indices.astype(np.int64) for indices in splits])
    outside = used[(used < 0) | (used >= count)]
    if len(outside):
        raise ValueError(f"split= names graph {outside[0]}, but the graphs are 0 to {count - 1}")
    uses = np.bincount(used, minlength=1)
    if uses.max() > 1:
        raise ValueError(f"split= has graph {uses.argmax()} twice; a graph is in one split at most")
    num_unlabelled = int((~is_labelled[used]).sum())
    if num_unlabelled:
        note(f"{num_unlabelled:,} graphs of the split have no label, and are left out")

    train, validation, test = (
        [index for index in indices.tolist() if is_labelled[index]] for indices in splits
    )
    if not (train and validation):
        raise ValueError("split= needs labelled graphs for training and for validation")
    return train, validation, test


def _is_index_list(array: np.ndarray) -> bool:
    return array.ndim == 1 and (array.size == 0 or array.dtype.kind in "iu")
