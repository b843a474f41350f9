"""The options of `train_graphs`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ... import flags
from ...checks import require_choice
from ...training.options import COUNT, Options, option
from .presets import READOUTS

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ...training.options import Network


@dataclass(frozen=True, kw_only=True)
class GraphOptions(Options):
    model: str | Network | None = option(
        None,
        'The name of a preset; by default "gin". It may also be a function that builds a custom '
        "network. The network is called as `network(x, graph=batch)` with the unscaled `[N, C]` "
        "features, and returns a row of outputs for each graph.",
    )
    folds: int | None = option(None, "The number of cross-validation folds; by default 10.", COUNT)
    split: Sequence[ArrayLike] | None = option(
        None, "The indices of the training, validation and test graphs, instead of folds."
    )
    readout: str | None = option(
        None,
        "The global pooling of a preset: sum (the default), mean or max.",
        {"type": str.lower, "choices": READOUTS},
        shapes_network=True,
    )
    top_k: float | None = option(
        None,
        "The fraction of the nodes that a preset's `TopKPool` keeps after the middle layer.",
        {"type": flags.positive, "metavar": "SHARE"},
        shapes_network=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.readout is not None:
            require_choice("readout", self.readout, READOUTS)
        if self.split is not None and self.folds is not None:
            raise ValueError("split= replaces folds=; give only one")
