"""Train on the nodes of one graph: turn the user's options into a run's config."""

import math
from typing import Any

from msgspec.structs import replace

from ...checks import PathLike
from ...objectives import objective_named
from ...runs.tensor_form import fields_of
from ...training.initialization import Initialization
from ...training.options import with_keywords
from ...training.pipeline import train
from ...training.trainer import Trainer
from ..scaling import choose_scaling
from .data import NodeData, has_features
from .depth import study_depth
from .label_propagation import require_propagation_fits
from .options import NodeOptions
from .task import NodeConfig, Nodes

_MASKED_BATCHES = (
    4  # With label propagation, a step predicts a quarter of the labels from the rest.
)
_MULTILABEL_L2_FACTOR = 0.2  # Multiplies the preset's L2 penalty.
_FEWEST_HIDDEN = 64  # Independent targets need more hidden units than classes do.


@with_keywords(NodeOptions)
def train_nodes(data: NodeData, out: PathLike, options: NodeOptions) -> dict[str, Any]:
    """Train a node classification or regression model, write the folder `out`, and return metrics.

    The network is trained `runs` times, with consecutive seeds from `seed` on. Each run stops early
    on the validation nodes and restores its best weights. The folder keeps the run with the best
    validation score, with its prediction for every node.

    Args:
        data: the graph, with its training and validation nodes.
        out: the run folder.

    >>> metrics = train_nodes(pg.load_nodes("my_graph"), "runs/club", runs=2, progress=False)
    >>> len(metrics["trials"])
    2
    """
    return train(NodeTrainer, data, out, options)


class NodeTrainer(Trainer):
    task_type = Nodes

    @classmethod
    def configure(cls, data: NodeData, options: NodeOptions, start: Initialization) -> NodeConfig:
        _require_suitable(data, options, start)
        has_classes = objective_named(data.objective).has_classes
        if not has_classes:
            start = _adapted(start, data)
        recipe = options.applied_to(start.recipe)
        spec = start.shaped(depth=len(recipe.neighbours) or None)
        spec = spec.changed(num_signals=data.features.shape[1], num_classes=len(data.class_names))
        is_new_preset = not (start.is_custom or start.pretrained)
        can_propagate = is_new_preset and not recipe.neighbours and spec.layer != "dense"
        if can_propagate and has_classes and not has_features(data):
            require_propagation_fits(data.graph.num_nodes, spec.num_classes)
            spec = spec.changed(labelled_nodes=data.graph.num_nodes, num_signals=spec.num_classes)
            num_masked = math.ceil(len(data.train) / _MASKED_BATCHES)
            recipe = recipe.changed(batch_size=min(recipe.batch_size, num_masked))
        elif is_new_preset:
            spec = spec.changed(scaling=choose_scaling(data.features, allow_rows=True))
        fields = fields_of([data.graph])
        if not start.is_custom:
            fields = {name: width for name, width in fields.items() if name == "weights"}
        ids = list(map(str, data.node_ids)) if data.node_ids else None
        if start.pretrained and start.pretrained.has_identity_features:
            # The earlier run's order of ids says which feature vector belongs to which node.
            ids = start.pretrained.node_ids or ids
        return start.config(
            NodeConfig,
            data,
            spec,
            recipe=recipe,
            directed=data.read_with.get("directed", data.graph.is_directed),
            num_nodes=data.graph.num_nodes,
            feature_names=data.feature_names,
            columns=data.columns,
            node_ids=ids,
            fields=fields,
            runs=int(options.runs),
            depths=tuple(sorted(set(map(int, options.depths)))),
        )

    def fit_all(self) -> None:
        """Train each seed, and then a network of each of `depths`, which is only measured."""
        super().fit_all()
        first = self.trial_specs[0]
        score = self.task.objective.score
        for depth in self.task.config.depths[len(self.metrics.depths) :]:
            architecture = replace(first.architecture, depth=depth)
            label = f"seed {first.seed}, {depth} layers"
            fitted = self.fit(first._replace(architecture=architecture, label=label))
            validation_score = fitted.scorer.kept_epoch(fitted.history)[f"validation_{score}"]
            measurements = study_depth(self.data, fitted.batch_loader)
            self.metrics.depths.append(measurements | {score: validation_score})
            self.end_fit()


def _require_suitable(data: NodeData, options: NodeOptions, start: Initialization) -> None:
    is_sampled = bool(start.recipe.neighbours)
    has_classes = objective_named(data.objective).has_classes
    if start.pretrained and start.pretrained.architecture.labelled_nodes:
        raise ValueError("a run without features has learned only its own graph; drop init=")
    if not (len(data.train) and len(data.validation)):
        raise ValueError(f"{data.name} needs training and validation nodes; label more")
    if options.neighbours is not None and not is_sampled:
        raise ValueError("neighbours= is only for model=sage-sampled")
    if len(options.depths) and (
        is_sampled or start.is_custom or start.pretrained or not has_classes
    ):
        raise ValueError("depths= is only for a new preset that classifies on the whole graph")
    if start.architecture.layer == "cheb" and data.graph.is_directed:
        raise ValueError("model=cheb needs an undirected graph; drop directed=True")


def _adapted(start: Initialization, data: NodeData) -> Initialization:
    """Adapt a preset, which is tuned for classification, to regression or multi-label data."""
    is_new_preset = not (start.is_custom or start.pretrained)
    # The loss is a mean over the outputs, so the L2 penalty is divided by their number too.
    recipe = start.recipe.changed(l2=start.recipe.l2 / len(data.class_names))
    if data.objective == "multilabel":
        # Most labels are rare: their gradients are small, and the prior alone takes long to learn.
        recipe = recipe.changed(
            l2=_MULTILABEL_L2_FACTOR * recipe.l2,
            epochs=2 * recipe.epochs,
            starts_at_prior=is_new_preset,
        )
    architecture = start.architecture
    if is_new_preset:
        architecture = architecture.changed(hidden=max(architecture.hidden, _FEWEST_HIDDEN))
    return start._replace(architecture=architecture, recipe=recipe)
