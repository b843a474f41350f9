"""Draw a run's figures from the files in its folder."""

from typing import Any

from .. import plotting
from ..objectives import objective_named
from ..plotting.canvas import legible, plain, render_png, style
from ..plotting.history import axis_of
from .folder import METRICS, SAMPLES
from .records import Metrics
from .task import Figures, Task


def draw_run(task: Task, metrics: Metrics) -> list[str]:
    """Write the figures, and return their file names."""
    figures: Figures = {"accuracy": (lambda fig: _history(metrics, task, fig), 9.5, 3.8)}
    if metrics.results[f"test_{task.objective.score}"] is not None:
        figures[task.report.figure] = lambda fig: _test(metrics, task, fig), 6.5, 5.5
    figures |= task.figures(metrics)
    with task.run.reading(f"{METRICS} or {SAMPLES}"):
        drawn = {f"{name}.png": render_png(*figure) for name, figure in figures.items()}
    task.run.require_own(list(drawn))
    if task.run.has(METRICS):  # A training records its files when it ends.
        task.run.record_files(*drawn)
    for file, content in drawn.items():
        task.run.write(file, content)
    return list(drawn)


def draw_comparison(runs: dict[str, Metrics]) -> bytes:
    """The validation curves of several runs, beside their test scores, as a PNG."""
    groups: dict[str, dict[str, Metrics]] = {}
    for name, each in runs.items():
        groups.setdefault(each.objective, {})[name] = each

    def draw(fig: Any) -> None:
        rows = fig.subplots(len(groups), 2, squeeze=False)
        for (left, right), (objective, group) in zip(rows, groups.items(), strict=True):
            plotting.compare({name: each.history for name, each in group.items()}, ax=left)
            _test_scores(group, next(iter(objective_named(objective).titles)), right)

    return render_png(draw, 10, len(groups) * max(3.8, 0.25 * len(runs)))


def _test_scores(runs: dict[str, Metrics], score: str, ax: Any) -> None:
    factor, label = axis_of(score)
    for place, each in enumerate(runs.values()):
        if (value := each.results[f"test_{score}"]) is not None:
            look = {"color": style(place)["color"], "fmt": "o"}
            ax.errorbar(factor * value, place, xerr=factor * (each.test_std or 0), **look)
    ax.set_yticks(range(len(runs)), map(legible, runs), **plain())
    ax.set(xlabel=f"test {label}, ± its deviation", ylim=(len(runs) - 0.5, -0.5))
    ax.grid(alpha=0.25)


def _test(metrics: Metrics, task: Task, fig: Any) -> None:
    task.report.draw(metrics.results, fig)
    count = len(metrics.trials)
    fig.suptitle("Test data" + (f" of {count} trainings" if count > 1 else ""), fontsize=11)


def _history(metrics: Metrics, task: Task, fig: Any) -> None:
    (left, right) = fig.subplots(1, 2)
    objective = task.objective
    config = task.config
    plotting.accuracy(metrics.history, ax=left)
    plotting.loss(metrics.history, ax=right)
    if config.loss:
        right.set_ylabel(legible(config.loss), **plain())
    title = f"{legible(metrics.model)} on {legible(metrics.dataset)}"
    if (test := metrics.results[f"test_{objective.score}"]) is not None:
        title += f": test {objective.titles[objective.score]} {task.report.text(test)}"
    if (count := len(metrics.trials)) > 1:
        title += f" (mean of {count} trainings; curves of the saved one)"
    fig.suptitle(title, **plain())
    worse = sum(epoch["train_loss"] > epoch["validation_loss"] for epoch in metrics.history)
    if worse > len(metrics.history) / 4:
        recipe = config.recipe
        reasons = ["it is a mean over the epoch"]
        reasons += ["its images are changed at random"] * bool(recipe.warp or recipe.shift)
        reasons += ["dropout is on"] * bool(config.architecture.dropout and not config.is_own)
        fig.supxlabel(f"Why the training curve can be worse: {'; '.join(reasons)}.", fontsize=9)
