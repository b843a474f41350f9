"""Train an image classifier on the pixel grid."""

import argparse
import shlex
from typing import Any

from ..presets import GRAPHS, IMAGE_PRESETS
from . import options, report
from .startup import start_paddle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_data(
        parser,
        "mnist, fashion-mnist, mnist-5k, or your own folder, .npz or .csv; "
        "default: mnist if it can be had, else mnist-5k",
    )
    options.add_training(parser, IMAGE_PRESETS)
    add("--graph", type=str.lower, choices=GRAPHS, help="the layers' edges; default: grid4")
    add("--dropout", type=options.share, metavar="P", help="in the head; default: the model's")
    add("--augment", action=argparse.BooleanOptionalAction, help="warp images; default for digits")
    add("--image-size", type=options.count, metavar="N", help="the longer side of your own images")
    add("--resume", action="store_true", help="go on from the last checkpoint in --out")
    add("--visualdl", action="store_true", help="write a VisualDL log into RUN/visualdl")


def run(args: argparse.Namespace) -> int:
    if args.resume and (args.out is None or args.overwrite):
        raise ValueError("--resume needs --out RUN, and cannot go with --overwrite")
    start_paddle(args)
    from ..data.images import load_images
    from ..training import ranks
    from ..training.images import train_images
    from ..training.run import CONFIG, Run

    chosen = options.given(args, "graph", "dropout", "augment")
    dataset, size = args.dataset, args.image_size
    if args.resume and (stored := Run(args.out)).has(CONFIG):
        config = stored.read_config("images")
        with stored.reading(CONFIG):
            began = _stored_options(config)
            dataset = dataset or config["data_source"] or config["dataset"]
            size = size or (config["data_source"] and max(config["architecture"]["shape"][:2]))
        for name, value in chosen.items():
            if value != began[name]:
                raise ValueError(
                    f"{args.out} began with {name} {began[name]}, not {value}; "
                    "drop that option, or start a new run"
                )
    elif args.out is not None:
        Run(args.out).require_free(args.overwrite)

    data = load_images(dataset, data_dir=args.data_dir, offline=args.offline, image_size=size)
    out = options.run_folder(args, data.name, "gcn")
    extra = {"--data-dir": args.data_dir, "--threads": args.threads}
    words = [str(word) for flag, value in extra.items() if value for word in (flag, value)]
    resume = shlex.join(["paddle-gcn", "train", "--resume", f"--out={out}", *words])
    try:
        metrics = train_images(
            data,
            out,
            resume=args.resume,
            overwrite=args.overwrite,
            visualdl=args.visualdl,
            **chosen,
        )
    except KeyboardInterrupt:
        if Run(out).has(CONFIG):
            args.way_on = f"to go on, run: {resume}"
        raise
    if ranks.rank() == 0:
        report.summary(metrics, "images", "runs", f"{out} (see accuracy.png and filters.png)")
    return 0


def _stored_options(config: dict[str, Any]) -> dict[str, Any]:
    return (
        config
        | config["architecture"]
        | config["recipe"]
        | {"augment": config["recipe"]["warp"] > 0}
    )
