"""Label every pixel of a scene from a few polygons or strokes."""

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
    "auto": "chooses among those below by the labels",
    "texture": "sees texture and edges at several scales; for polygons and strokes",
    "context": "sees the regions around a pixel; for scattered labels",
    "pixel": "sees single pixels, and is the fastest",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    scene = (
        "a raster or picture, a file for each band, or a folder of scenes; repeat it for more "
        "scenes; default: a copy of Indian Pines"
    )
    add("--scene", action="append", nargs="+", metavar="FILE", help=scene)
    labels = "a raster, a picture of strokes, a file of polygons, or a folder; one for each --scene"
    add("--labels", action="append", metavar="FILE", help=labels)
    add("--label-column", action="append", metavar="C", help="the polygons' column of labels")
    add("--unlabelled", type=float, metavar="N", help="the value that is no label; usually 0")
    add("--nodata", type=float, metavar="N", help="marks the scene's gaps, if it does not say so")
    add("--encoding", metavar="NAME", help="of a Shapefile that does not say it")
    test = "test on these; default: hold out whole shapes or scenes"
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
        advice=_more,
    )
    return run_training(args, command)


def _more(metrics: dict[str, Any]) -> dict[str, str]:
    objective = objective_named(metrics["objective"])([])
    baselines = {"Single pixels": "single_pixel", "Nearest label": "nearest_label"}
    keys = {title: f"{name}_{objective.score}" for title, name in baselines.items()}
    lines = {
        title: report_of(objective).text(metrics[key])
        for title, key in keys.items()
        if key in metrics
    }
    lines["Split"] = metrics["split"]
    if metrics[f"validation_{objective.score}"] is None:
        lines["Validation"] = "none: no whole, unseen shape of each class could be held out"
    elif metrics["split"].startswith(ESTIMATE):
        lines["Validation"] = "on the same pixels as the test"
    if metrics.get("test_mean_iou") is not None:
        lines["Mean IoU"] = f"{metrics['test_mean_iou']:.2%}"
    if (kappa := metrics.get("test_kappa")) is not None:
        lines["Kappa"] = f"{kappa:.3f}"
    if metrics.get("worst_shape") is not None:
        lines["Shapes"] = (
            f"from {metrics['worst_shape']:.0%} to {metrics['best_shape']:.0%} right; "
            "they are no random sample, so the map may be better or worse"
        )
    choice = Choice(**metrics["choice"])
    model = f"the {choice.network} network, with smoothing {choice.spreading:g}"
    return lines | {"Map": f"{metrics['map']}: {model}"}
