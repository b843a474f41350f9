"""Image classification: train a network on the pixel grid or on superpixels."""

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

_OVERFITTING_GAP = 0.1  # Between the training and the validation accuracy.
_UNDERFITTING_ACCURACY = 0.8

_PRESET_NOTES = """\
Every preset but classic trains with a label smoothing of 0.05. The default gcn
does not start from plain Glorot weights: its first layer starts as brightness
thresholds, and its second as the identity, so that no ReLU dies early.

"""
_PURPOSES = {
    "gcn": "a small GCN; fast, and meant for digits",
    "classic": "the five-layer GCN of the tutorials, for teaching",
    "spectral": "spectral filters, with a weight for each graph frequency",
    "polynomial": "polynomial filters in the Laplacian",
    "cheb": "Chebyshev filters, which reach five pixels",
    "sage": "GraphSAGE: a pixel and the mean of its neighbours",
    "gat": "graph attention over the neighbours",
    "monet": "MoNet, with directional kernels; on digits nearly as accurate as deep",
    "gin": "a graph isomorphism network: a sum, followed by an MLP",
    "deep": "residual MoNet; the most accurate and the slowest, for your own images",
    "gated": "GatedGCN, whose gates read the offsets; only for superpixels",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_data(
        parser,
        "One of mnist, fashion-mnist and mnist-5k, or your own folder, .npz file, table or list. "
        "The default is mnist if it is on disk or can be downloaded, and otherwise mnist-5k.",
    )
    options.add_columns(parser)
    models = IMAGE_PRESETS | REGION_PRESETS
    default = "gcn for digits on the grid, and otherwise deep"
    options.add_training(parser, ImageOptions, models, _PURPOSES, default)
    parser.epilog = f"{_PRESET_NOTES}{parser.epilog}"
    image_size = "Resize your own images so that their longer side has N pixels."
    add("--image-size", type=flags.count, metavar="N", help=image_size)
    white = "The pixel value of white, such as 4095 for 12-bit images."
    add("--white", type=flags.positive, metavar="V", help=white)
    bands = "The number of channels. With 1 or 3, one further channel is read as transparency."
    add("--bands", type=flags.count, metavar="N", help=bands)
    pixel_order = "The order of the values in a colour image that is flattened to one row."
    add("--pixel-order", type=str.lower, choices=PIXEL_ORDERS, help=pixel_order)


def run(args: argparse.Namespace) -> int:
    if args.init and args.image_size:
        raise ValueError("--init prepares images as that run did; drop --image-size")
    start_paddle(args)
    from ..tasks.images.loading import load_images
    from ..tasks.images.training import ImageTrainer, train_images

    image_flags = "image_size", "white", "bands", "pixel_order"
    reading = options.reading(args, *image_flags, "label_column", "ignore_columns")
    command = Command(
        trainer=ImageTrainer,
        options_type=ImageOptions,
        load=lambda: load_images(args.dataset, **reading),
        train=train_images,
        trials="runs",
        files="accuracy.png and filters.png",
        extra_lines=_advice,
    )
    return run_training(args, command)


def _advice(metrics: dict[str, Any]) -> dict[str, str]:
    """A line for the summary if the network overfits or underfits."""
    train_accuracy = metrics["history"][-1].get("train_accuracy")
    if train_accuracy is None:
        return {}
    is_deep = metrics["model"] == "deep"
    gap = train_accuracy - metrics["validation_accuracy"]
    if gap > _OVERFITTING_GAP:
        remedies = "--mirror, --init from a larger data set, or more images"
        if not is_deep:
            remedies = f"--model deep, --augment, {remedies}"
        problem = f"training accuracy is {100 * gap:.0f} points above validation accuracy"
        return {"Overfitting": f"{problem}. Try {remedies}."}
    if train_accuracy < _UNDERFITTING_ACCURACY:
        larger = "wider --stages" if is_deep else "--model deep"
        return {"Underfitting": f"even training accuracy is low. Try more --epochs, or {larger}."}
    return {}
