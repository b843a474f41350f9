"""The options of `train_nodes`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ... import flags
from ...checks import require_count
from ...training.options import COUNT, Options, option

if TYPE_CHECKING:
    from ...training.options import Network

_MOST_RUNS = 10_000
_MOST_DEPTH = 1024
_MOST_NEIGHBOURS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class NodeOptions(Options):
    model: str | Network | None = option(
        None,
        'The name of a preset; by default "gcn". It may also be a custom network, or a function '
        "that builds one, which is required for several runs. It is called as "
        "`network(x, graph=graph)` with the unscaled `[N, C]` features, and returns a row of "
        "outputs for each node.",
    )
    runs: int = option(
        1, "The number of seeds to train, for a mean and a standard deviation.", COUNT
    )
    dropout: float | None = option(
        None,
        "The dropout rate of a preset.",
        {"type": flags.share, "metavar": "P"},
        shapes_network=True,
    )
    neighbours: Sequence[int] | None = option(
        None,
        "The number of neighbours that sage-sampled samples at each hop. The network has one "
        "layer for each hop.",
        COUNT | {"nargs": "+"},
    )
    depths: Sequence[int] = option(
        (),
        "Also train a preset at these depths, to plot over-smoothing in `depth.png`.",
        COUNT | {"nargs": "+"},
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("runs", self.runs, maximum=_MOST_RUNS)
        for depth in self.depths:
            require_count("each of depths", depth, maximum=_MOST_DEPTH)
        if self.neighbours is not None:
            if not len(self.neighbours):
                raise ValueError("neighbours= needs a number for each hop")
            for count in self.neighbours:
                require_count("neighbours", count, maximum=_MOST_NEIGHBOURS)
