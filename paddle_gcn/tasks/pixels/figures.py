"""The figures of a semantic segmentation run."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runs.folder import SAMPLES
from ...runs.records import Metrics
from ...runs.task import Figures
from .presets import ESTIMATE

if TYPE_CHECKING:
    from .task import Pixels

MAX_SCENES = 3  # In map.png.


def key_of(name: str, number: int) -> str:
    """The key of one scene's overview array among the run's samples."""
    return f"{name}.{number}" if number else name


def figures(task: Pixels, metrics: Metrics) -> Figures:
    from ...plotting.maps import View, figure_size, scene_and_map  # It needs matplotlib.

    samples = task.run.read_arrays(SAMPLES)
    config = task.config
    objective = task.objective
    test = metrics.results[f"test_{objective.score}"]
    title = config.dataset
    if test is not None:
        title += f": test {objective.titles[objective.score]} {task.report.text(test)}"
        if metrics.results["split"].startswith(ESTIMATE):
            title += " on held-out shapes"

    maps = metrics.results.get("maps", [""])
    if len(maps) > MAX_SCENES:
        title += f" (the first {MAX_SCENES} of {len(maps):,} scenes)"

    def draw(fig: Any) -> None:
        colours = config.legend.colours if config.legend else None
        scene_and_map(fig, views, objective.names, colours, title)

    with task.run.reading(SAMPLES):
        views = [
            View(
                samples[key_of("bands", number)],
                samples[key_of("labels", number)],
                samples[key_of("answers", number)],
                samples.get(key_of("confidence", number)),
                Path(file).stem.removeprefix("predictions-"),
            )
            for number, file in enumerate(maps[:MAX_SCENES])
        ]
        count = len(objective.names) if config.legend else 1
        figures: Figures = {"map": (draw, *figure_size(views, count))}
    if metrics.results[f"validation_{objective.score}"] is None:
        figures["accuracy"] = functools.partial(_draw_training, metrics), 9.5, 3.8
    return figures


def _draw_training(metrics: Metrics, fig: Any) -> None:
    """Only the training curves: validation on part of a training shape would mislead."""
    from ... import plotting

    for draw, ax in zip((plotting.accuracy, plotting.loss), fig.subplots(1, 2), strict=True):
        draw(metrics.history, ax=ax)
        ax.lines[1].remove()
        ax.get_legend().remove()
    fig.suptitle("Training curves only: there are too few shapes to hold out a validation set")
