"""Draw a run's figures from the files in its folder."""

from typing import Any

from .. import plotting
from ..plotting.canvas import legible, plain, render_png, style
from .folder import METRICS, SAMPLES
from .records import Metrics
from .tasks.base import Figures, Stored


def draw_run(stored: Stored, metrics: Metrics) -> list[str]:
    """Write the figures, and return their file names."""
    names = stored.config.class_names
    figures: Figures = {"accuracy": (lambda fig: _history(metrics, stored.config, fig), 9.5, 3.8)}
    if metrics.test_accuracy is not None:
        figures["confusion"] = lambda fig: _confusion(metrics, names, fig), 6.5, 5.5
    figures |= stored.figures(metrics)
    with stored.run.reading(f"{METRICS} or {SAMPLES}"):
        drawn = {f"{name}.png": render_png(*figure) for name, figure in figures.items()}
    for file, content in drawn.items():
        stored.run.write(file, content)
    return list(drawn)


def draw_comparison(runs: dict[str, Metrics]) -> bytes:
    """The validation curves of several runs, beside their test accuracies, as a PNG."""

    def draw(fig: Any) -> None:
        left, right = fig.subplots(1, 2)
        plotting.compare({name: each.history for name, each in runs.items()}, ax=left)
        for place, each in enumerate(runs.values()):
            if each.test_accuracy is not None:
                spread = 100 * (each.test_std or 0)
                look = {"color": style(place)["color"], "fmt": "o"}
                right.errorbar(100 * each.test_accuracy, place, xerr=spread, **look)
        right.set_yticks(range(len(runs)), map(legible, runs), **plain())
        right.set(xlabel="test accuracy (%), ± its deviation", ylim=(len(runs) - 0.5, -0.5))
        right.grid(alpha=0.25)

    return render_png(draw, 10, max(3.8, 0.25 * len(runs)))


def _confusion(metrics: Metrics, names: list[str], fig: Any) -> None:
    plotting.confusion(metrics.confusion, names, ax=fig.subplots())
    count = len(metrics.trials)
    summed = f", summed over {count} trainings" if count > 1 else ""
    fig.suptitle(f"Test data{summed}", fontsize=11)


def _history(metrics: Metrics, config: Any, fig: Any) -> None:
    left, right = fig.subplots(1, 2)
    plotting.accuracy(metrics.history, ax=left)
    plotting.loss(metrics.history, ax=right)
    title = f"{legible(metrics.model)} on {legible(metrics.dataset)}"
    if metrics.test_accuracy is not None:
        title += f": test accuracy {metrics.test_accuracy:.2%}"
    if (count := len(metrics.trials)) > 1:
        title += f" (mean of {count} trainings; curves of the saved one)"
    fig.suptitle(title, **plain())
    lower = sum(epoch["train_accuracy"] < epoch["validation_accuracy"] for epoch in metrics.history)
    if lower > len(metrics.history) / 4:
        recipe, reasons = config.recipe, ["it is a mean over the epoch"]
        reasons += ["its images are changed at random"] * bool(recipe.warp or recipe.shift)
        reasons += ["dropout is on"] * bool(config.architecture.dropout and not config.is_own)
        fig.supxlabel(f"Why training accuracy can be lower: {'; '.join(reasons)}.", fontsize=9)
