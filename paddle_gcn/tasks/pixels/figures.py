"""The figures of a run of pixels."""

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

MOST_SCENES = 3  # In map.png.


def key_of(name: str, place: int) -> str:
    """Of one scene's picture among the run's samples."""
    return f"{name}.{place}" if place else name


def figures(task: Pixels, metrics: Metrics) -> Figures:
    from ...plotting.maps import View, figure_size, scene_and_map  # It needs matplotlib.

    samples, config, objective = task.run.read_arrays(SAMPLES), task.config, task.objective
    test = metrics.results[f"test_{objective.score}"]
    title = config.dataset
    if test is not None:
        title += f": test {objective.titles[objective.score]} {task.report.text(test)}"
        if metrics.results["split"].startswith(ESTIMATE):
            title += " on held-out shapes"

    maps = metrics.results.get("maps", [""])
    if len(maps) > MOST_SCENES:
        title += f" (the first {MOST_SCENES} of {len(maps):,} scenes)"

    def draw(fig: Any) -> None:
        colours = config.legend.colours if config.legend else None
        scene_and_map(fig, views, objective.names, colours, title)

    with task.run.reading(SAMPLES):
        views = [
            View(
                samples[key_of("bands", place)],
                samples[key_of("labels", place)],
                samples[key_of("answers", place)],
                samples.get(key_of("confidence", place)),
                Path(file).stem.removeprefix("predictions-"),
            )
            for place, file in enumerate(maps[:MOST_SCENES])
        ]
        count = len(objective.names) if config.legend else 1
        figures: Figures = {"map": (draw, *figure_size(views, count))}
    if metrics.results[f"validation_{objective.score}"] is None:
        figures["accuracy"] = functools.partial(_draw_training, metrics), 9.5, 3.8
    return figures


def _draw_training(metrics: Metrics, fig: Any) -> None:
    """The usual curves without those of the validation, which would pass for an estimate."""
    from ... import plotting

    for draw, ax in zip((plotting.accuracy, plotting.loss), fig.subplots(1, 2), strict=True):
        draw(metrics.history, ax=ax)
        ax.lines[1].remove()
        ax.get_legend().remove()
    fig.suptitle("Training only: there are too few unseen shapes to validate on")
