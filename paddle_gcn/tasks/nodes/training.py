"""Start a run on the nodes of one graph: from the user's options to its config."""

import functools
from collections.abc import Sequence
from typing import Any

from ...checks import PathLike, require_count
from ...objectives import objective_named
from ...runs.tensor_form import fields_of
from ...training.pipeline import Request, train
from ...training.starting import Start
from ..scaling import choose_scaling
from .data import NodeData, has_features
from .spreading import require_spread_fits
from .task import NodeConfig, Nodes

_HIDDEN_PARTS = 4  # Without features, each step predicts a quarter of the labels from the rest.
_MULTILABEL_PENALTY = 0.2  # Of the preset's.
_FEWEST_HIDDEN = 64  # Independent targets need more units than classes do.
_MOST_RUNS, _MOST_DEPTH, _MOST_NEIGHBOURS = 10_000, 1024, 1_000_000


def train_nodes(
    data: NodeData,
    out: PathLike,
    *,
    model: Any = "gcn",
    loss: Any = None,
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
            they are, and gives a row of outputs for each node.
        runs: how many seeds.
        dropout, hidden: a preset's dropout and width.
        neighbours: for "sage-sampled", how many to sample at each hop. It has a layer a hop.
        depths: also train a preset at these depths, to plot over-smoothing in `depth.png`.
        loss, init, epochs, batch_size, learning_rate, seed, resume, overwrite, progress: as in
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
    shape = {"dropout": dropout, "hidden": hidden}
    configure = functools.partial(_configure, shape, recipe, runs, tuple(depths))
    request = Request(out, model, loss, init, seed, resume, overwrite, progress)
    return train(Nodes, data, configure, request)


def _adapted(start: Start, data: NodeData) -> Start:
    """A preset is tuned for classification. This fits it to regression or multi-label."""
    is_new_preset = not (start.is_own or start.earlier)
    # The loss is a mean over the outputs, so the whole penalty would swamp the share of each.
    recipe = start.recipe.changed(l2=start.recipe.l2 / len(data.class_names))
    if data.objective == "multilabel":
        # Most labels are rare: their gradients are small, and the prior alone takes long to learn.
        recipe = recipe.changed(
            l2=_MULTILABEL_PENALTY * recipe.l2,
            epochs=2 * recipe.epochs,
            starts_at_prior=is_new_preset,
        )
    architecture = start.architecture
    if is_new_preset:
        architecture = architecture.changed(hidden=max(architecture.hidden, _FEWEST_HIDDEN))
    return start._replace(architecture=architecture, recipe=recipe)


def _configure(
    shape: Any, given: Any, runs: int, depths: Any, data: NodeData, start: Start, common: Any
) -> NodeConfig:
    is_sampled, has_classes = start.recipe.neighbours, objective_named(data.objective).has_classes
    if start.earlier and start.earlier.architecture.labelled_nodes:
        raise ValueError("a run without features has learned only its own graph; drop init=")
    if not (len(data.train) and len(data.validation)):
        raise ValueError(f"{data.name} needs training and validation nodes; label more")
    if "neighbours" in given and not is_sampled:
        raise ValueError("neighbours= is only for model=sage-sampled")
    if depths and (is_sampled or start.is_own or start.earlier or not has_classes):
        raise ValueError("depths= is only for a new preset that classifies on the whole graph")
    if start.architecture.layer == "cheb" and data.graph.is_directed:
        raise ValueError("model=cheb needs an undirected graph; drop directed=True")
    if not has_classes:
        start = _adapted(start, data)
    recipe, fields = start.recipe.changed(**given), fields_of([data.graph])
    spec = start.shaped(depth=len(recipe.neighbours) or None, **shape)
    spec = spec.changed(num_signals=data.features.shape[1], num_classes=len(data.class_names))
    if not start.is_own:
        fields = {"weights": 1} if "weights" in fields else {}
    can_spread = not (start.is_own or start.earlier or is_sampled or spec.layer == "dense")
    if can_spread and has_classes and not has_features(data):
        require_spread_fits(data.graph.num_nodes, spec.num_classes)
        spec = spec.changed(labelled_nodes=data.graph.num_nodes, num_signals=spec.num_classes)
        batch = min(recipe.batch_size, -(-len(data.train) // _HIDDEN_PARTS))
        recipe = recipe.changed(batch_size=batch)
    elif not (start.is_own or start.earlier):
        spec = spec.changed(scaling=choose_scaling(data.features, allow_rows=True))
    ids = list(map(str, data.node_ids)) if data.node_ids else None
    if start.earlier and start.earlier.has_own_vectors:  # The ids say whose each vector is.
        ids = start.earlier.node_ids or ids
    return NodeConfig(
        architecture=spec,
        recipe=recipe,
        directed=data.read_with.get("directed", data.graph.is_directed),
        num_nodes=data.graph.num_nodes,
        feature_names=data.feature_names,
        columns=data.columns,
        node_ids=ids,
        fields=fields,
        runs=runs,
        depths=depths,
        **common,
    )
