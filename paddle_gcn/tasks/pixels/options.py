"""The options of `train_pixels`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ... import flags
from ...checks import require_count
from ...training.options import COUNT, Options, option
from .presets import MOST_SMOOTHING

if TYPE_CHECKING:
    from ...training.options import Network

_MOST_RUNS = 1000


@dataclass(frozen=True, kw_only=True)
class PixelOptions(Options):
    model: str | Network | None = option(
        None,
        '"auto", which is the default, "texture", "context" or "pixel". It may also be your own '
        "network, or a function that builds one. That is called as `network(x, graph=grid)` with "
        "the `[N, C]` standardized bands of some windows, and gives a row of outputs a pixel.",
    )
    smoothing: float | None = option(
        None,
        "λ, which smooths the map over about √λ pixels; 0 is none. By default the labels decide.",
        {"type": flags.non_negative, "metavar": "L"},
    )
    train_share: float | None = option(
        None,
        "Train on this share of each class, drawn at random, and test on the rest.",
        {"type": flags.share, "metavar": "P"},
    )
    train_per_class: int | None = option(
        None, "Likewise with this many pixels of each class, or half of a smaller class.", COUNT
    )
    runs: int = option(1, "How many seeds to train. The folder keeps the map of one.", COUNT)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("runs", self.runs, maximum=_MOST_RUNS)
        if self.smoothing is not None and not 0 <= self.smoothing <= MOST_SMOOTHING:
            raise ValueError(
                f"smoothing= must be from 0 to {MOST_SMOOTHING:,}, got {self.smoothing!r}"
            )
        if self.train_share is not None and not 0 < self.train_share < 1:
            raise ValueError(f"train_share= must be above 0 and below 1, got {self.train_share!r}")
        if self.train_per_class is not None:
            require_count("train_per_class", self.train_per_class, minimum=2)
