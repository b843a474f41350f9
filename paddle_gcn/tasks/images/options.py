"""The options of `train_images`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ... import flags
from ...training.options import Options, option
from .presets import GRAPHS, REGION_GRAPHS

if TYPE_CHECKING:
    from ...training.options import Network

_YES_OR_NO = {"action": argparse.BooleanOptionalAction}


@dataclass(frozen=True, kw_only=True)
class ImageOptions(Options):
    model: str | Network | None = option(
        None,
        'The name of a preset. The default is "gcn" for digits on the grid, and otherwise "deep". '
        "It may also be a custom `paddle.nn.Layer` that maps `[B, H·W, C]` in 0..1 to `[B, K]` "
        "outputs, or a function that builds one.",
    )
    graph: str | None = option(
        None,
        'The edges of a preset, as in `ImageClassifier`; by default "grid4". With "superpixels", '
        "any network gets batches of `superpixel_graph`, as `network(x, graph=graph)`. "
        '"superpixels-none" is the same without edges.',
        {
            "type": str.lower,
            "choices": GRAPHS + REGION_GRAPHS,
            "help": "The graph that the layers use. The default is grid4.",
        },
        shapes_network=True,
    )
    stages: Sequence[int | str] | None = option(
        None,
        'A preset\'s layers, as widths and "pool", such as `[16, 16, "pool", 32]`.',
        {
            "type": flags.stages,
            "metavar": "LIST",
            "help": "The layer widths and pooling steps, such as 16,16,pool,32.",
        },
        shapes_network=True,
    )
    hidden: int | None = option(
        None,
        "The width of the hidden layer in a preset's head. With 0, the head is linear.",
        {"type": flags.width, "metavar": "N"},
        shapes_network=True,
    )
    dropout: float | None = option(
        None,
        "The dropout rate in a preset's head.",
        {"type": flags.share, "metavar": "P"},
        shapes_network=True,
    )
    augment: bool | None = option(
        None,
        "Use data augmentation. It is on by default for digits (except with classic) and for the "
        "deep preset, but off for regression.",
        _YES_OR_NO,
    )
    mirror: bool | None = option(
        None,
        "Flip the training images horizontally at random. Only deep on Fashion-MNIST does so by "
        "default.",
        _YES_OR_NO,
    )
