"""Train an image classifier on the pixel grid or on superpixels."""

import argparse

from ..presets import GRAPHS, IMAGE_PRESETS, REGION_GRAPHS, REGION_PRESETS
from . import options
from .startup import start_paddle
from .training import Trainer, run_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_data(
        parser,
        "mnist, fashion-mnist, mnist-5k, or your own folder, .npz or .csv; "
        "default: mnist if it is on disk or can be downloaded, else mnist-5k",
    )
    options.add_columns(parser)
    options.add_training(parser, IMAGE_PRESETS | REGION_PRESETS)
    add("--stages", type=options.stages, metavar="LIST", help="the layers, as in 16,16,pool,32")
    add(
        "--graph",
        type=str.lower,
        choices=GRAPHS + REGION_GRAPHS,
        help="the layers' edges; default: grid4",
    )
    add("--dropout", type=options.share, metavar="P", help="in the head; default: the model's")
    add("--augment", action=argparse.BooleanOptionalAction, help="warp images; default for digits")
    add("--mirror", action=argparse.BooleanOptionalAction, help="swap left and right at random")
    add("--image-size", type=options.count, metavar="N", help="the longer side of your own images")
    add("--visualdl", action="store_true", help="write a VisualDL log into RUN/visualdl")


def run(args: argparse.Namespace) -> int:
    if args.init and args.image_size:
        raise ValueError("--init prepares pictures as that run did; drop --image-size")
    start_paddle(args)
    from ..data.images.loading import load_images
    from ..training.images import train_images

    reading = options.reading(args, "image_size", "label_column", "ignore_columns")
    trainer = Trainer(
        task="images",
        load=lambda: load_images(args.dataset, **reading),
        train=train_images,
        options=("graph", "stages", "dropout", "augment", "mirror", "visualdl"),
        default_model="gcn",
        trials="runs",
        files="accuracy.png and filters.png",
    )
    return run_training(args, trainer)
