"""Train a network on images, on the pixel grid or on superpixels."""

import argparse
from typing import Any

from .. import flags
from ..data.reading import PIXEL_ORDERS
from ..tasks.images.options import ImageOptions
from ..tasks.images.presets import IMAGE_PRESETS
from ..tasks.superpixels.presets import REGION_PRESETS
from . import options
from .startup import start_paddle
from .training import Command, run_training

_OVERFITTED = 0.1
_UNDERFITTED = 0.8
_REMEDIES = "--mirror, --init from a larger set, or more images"

_PURPOSES = {
    "gcn": "quick, for digits",
    "classic": "the five-layer network of the tutorials, to learn from",
    "spectral": "a free weight for each graph frequency, to compare",
    "polynomial": "powers of the Laplacian, to compare",
    "cheb": "Chebyshev filters, which see five pixels far",
    "sage": "a pixel beside the mean of its neighbours, to compare",
    "gat": "attention over the neighbours, to compare",
    "monet": "a weight for each direction; nearly as accurate as deep on digits",
    "gin": "a sum and a small network, to compare",
    "deep": "the most accurate and the slowest; take it for your own pictures",
    "gated": "only for superpixels: gates that read the offsets",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_data(
        parser,
        "mnist, fashion-mnist, mnist-5k, or your own folder, .npz, table or list; "
        "default: mnist if it is on disk or can be downloaded, else mnist-5k",
    )
    options.add_columns(parser)
    models = IMAGE_PRESETS | REGION_PRESETS
    default = "gcn for digits on the grid, and otherwise deep"
    options.add_training(parser, ImageOptions, models, _PURPOSES, default)
    add("--image-size", type=flags.count, metavar="N", help="the longer side of your own images")
    add("--white", type=flags.positive, metavar="V", help="the value of white, such as 4095")
    add("--bands", type=flags.count, metavar="N", help="with 1 or 3, one more is transparency")
    add("--pixel-order", type=str.lower, choices=PIXEL_ORDERS, help="of flat rows in colour")


def run(args: argparse.Namespace) -> int:
    if args.init and args.image_size:
        raise ValueError("--init prepares pictures as that run did; drop --image-size")
    start_paddle(args)
    from ..tasks.images.loading import load_images
    from ..tasks.images.training import ImageTrainer, train_images

    pictures = "image_size", "white", "bands", "pixel_order"
    reading = options.reading(args, *pictures, "label_column", "ignore_columns")
    command = Command(
        trainer=ImageTrainer,
        options_type=ImageOptions,
        load=lambda: load_images(args.dataset, **reading),
        train=train_images,
        trials="runs",
        files="accuracy.png and filters.png",
        advice=_advice,
    )
    return run_training(args, command)


def _advice(metrics: dict[str, Any]) -> dict[str, str]:
    if (train := metrics["history"][-1].get("train_accuracy")) is None:
        return {}
    is_deep = metrics["model"] == "deep"
    gap = train - metrics["validation_accuracy"]
    if gap > _OVERFITTED:
        remedies = ("" if is_deep else "--model deep, --augment, ") + _REMEDIES
        return {
            "Overfitted": f"training is {100 * gap:.0f} points above validation. Try {remedies}."
        }
    if train < _UNDERFITTED:
        larger = "wider --stages" if is_deep else "--model deep"
        return {"Underfitted": f"even training accuracy is low. Try more --epochs, or {larger}."}
    return {}
