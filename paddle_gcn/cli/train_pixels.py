"""Semantic segmentation: label every pixel of a scene from a few polygons or scribbles."""

import argparse
from typing import Any

from ..objectives import objective_named
from ..reports import report_of
from ..tasks.pixels.options import PixelOptions
from ..tasks.pixels.presets import ESTIMATE, PIXEL_PRESETS, Choice
from . import options
from .startup import start_paddle
from .training import Command, run_training

_PURPOSES = {
    "auto": "chooses one of the models below, based on the labels",
    "texture": "sees texture and edges at several scales; for polygons and scribbles",
    "context": "sees the regions around a pixel; for scattered labelled pixels",
    "pixel": "sees only each pixel's own bands; the fastest",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    scene = (
        "A raster or an image, one file for each band, or a folder of scenes. Repeat it for more "
        "scenes. The default is a copy of Indian Pines."
    )
    add("--scene", action="append", nargs="+", metavar="FILE", help=scene)
    labels = (
        "A label raster, an image of scribbles, a file of polygons, or a folder. "
        "Give one for each --scene."
    )
    add("--labels", action="append", metavar="FILE", help=labels)
    label_column = "The attribute column that holds the polygons' labels."
    add("--label-column", action="append", metavar="C", help=label_column)
    unlabelled = "The value of unlabelled pixels in a label raster. It is usually 0."
    add("--unlabelled", type=float, metavar="N", help=unlabelled)
    nodata = "The value of missing pixels, if the scene's file declares none."
    add("--nodata", type=float, metavar="N", help=nodata)
    add("--encoding", metavar="NAME", help="The text encoding of a Shapefile that declares none.")
    test = "The labels to test on. By default, whole shapes or scenes are held out."
    add("--test-labels", action="append", metavar="FILE", help=test)
    options.add_training(parser, PixelOptions, PIXEL_PRESETS, _PURPOSES, "auto")
    parser.set_defaults(dataset=None, data_dir=None, offline=False)


def run(args: argparse.Namespace) -> int:
    start_paddle(args)
    from ..tasks.pixels.data import load_scene
    from ..tasks.pixels.training import PixelTrainer, train_pixels

    names = "scene", "labels", "test_labels", "label_column", "unlabelled", "nodata", "encoding"
    given = {name: getattr(args, name) for name in (*names, "objective")}
    reading = {name: value for name, value in given.items() if value is not None}
    # With --resume, these replace the run's own options, or start the run if there is none.
    args.dataset = {name: value for name, value in reading.items() if name != "objective"}
    command = Command(
        trainer=PixelTrainer,
        options_type=PixelOptions,
        load=lambda: load_scene(**reading),
        train=train_pixels,
        trials="runs",
        files="map.png and classes.csv",
        extra_lines=_segmentation_lines,
    )
    return run_training(args, command)


def _segmentation_lines(metrics: dict[str, Any]) -> dict[str, str]:
    """The lines that a segmentation run adds to the summary."""
    objective = objective_named(metrics["objective"])([])
    baselines = [
        ("Single pixels", "single_pixel", "a network that sees no neighbours"),
        ("Nearest label", "nearest_label", "a copy of the nearest training label"),
    ]
    lines = {}
    for title, prefix, meaning in baselines:
        key = f"{prefix}_{objective.score}"
        if key in metrics:
            lines[title] = f"{report_of(objective).text(metrics[key])} (baseline: {meaning})"
    lines["Split"] = metrics["split"]
    if metrics[f"validation_{objective.score}"] is None:
        lines["Validation"] = "none: no whole, unseen shape of each class could be held out"
    elif metrics["split"].startswith(ESTIMATE):
        lines["Validation"] = "on the same pixels as the test"
    if metrics.get("test_mean_iou") is not None:
        lines["Mean IoU"] = f"{metrics['test_mean_iou']:.2%}"
    if metrics.get("test_kappa") is not None:
        lines["Kappa"] = f"{metrics['test_kappa']:.3f}"
    if metrics.get("worst_shape") is not None:
        lines["Shapes"] = (
            f"accuracy from {metrics['worst_shape']:.0%} to {metrics['best_shape']:.0%}; "
            "the shapes are not a random sample, so the whole map may be better or worse"
        )
    choice = Choice(**metrics["choice"])
    model = f"the {choice.network} network, with smoothing {choice.spreading:g}"
    return lines | {"Map": f"{metrics['map']}: {model}"}
