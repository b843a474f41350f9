"""The options of `train_pixels`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ... import flags
from ...checks import require_count
from ...training.options import COUNT, Options, option
from .presets import MAX_SMOOTHING

if TYPE_CHECKING:
    from ...training.options import Network

_MAX_RUNS = 1000


@dataclass(frozen=True, kw_only=True)
class PixelOptions(Options):
    model: str | Network | None = option(
        None,
        'The network: "auto" (the default), "texture", "context" or "pixel". It may also be a '
        "custom network, or a function that builds one. That is called as `network(x, graph=grid)` "
        "with the `[N, C]` standardized bands of some windows, and returns one row for each pixel.",
    )
    smoothing: float | None = option(
        None,
        "The strength λ of the Laplacian smoothing, which reaches about √λ pixels; 0 turns it off. "
        "By default it is chosen from the kind of labels and by validation.",
        {"type": flags.non_negative, "metavar": "L"},
    )
    train_share: float | None = option(
        None,
        "Train on this share of each class, drawn at random, and test on the rest.",
        {"type": flags.share, "metavar": "P"},
    )
    train_per_class: int | None = option(
        None,
        "Train on this many random pixels of each class, but at most half of the class, and test "
        "on the rest.",
        COUNT,
    )
    runs: int = option(1, "The number of seeds to train. The run keeps the map of one.", COUNT)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("runs", self.runs, maximum=_MAX_RUNS)
        if self.smoothing is not None and not 0 <= self.smoothing <= MAX_SMOOTHING:
            raise ValueError(
                f"smoothing= must be from 0 to {MAX_SMOOTHING:,}, got {self.smoothing!r}"
            )
        if self.train_share is not None and not 0 < self.train_share < 1:
            raise ValueError(f"train_share= must be above 0 and below 1, got {self.train_share!r}")
        if self.train_per_class is not None:
            require_count("train_per_class", self.train_per_class, minimum=2)
