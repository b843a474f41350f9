"""Draw a run's figures from the files in its folder."""

from .. import plotting
from ..objectives import objective_named
from ..plotting.canvas import Axes, Figure, legible, plain, render_png, style
from ..plotting.history import axis_of
from .folder import METRICS, SAMPLES
from .records import Config, Metrics
from .task import Figures, Task


def draw_run(task: Task, metrics: Metrics) -> list[str]:
    """Write the figures, and return their file names."""
    figures: Figures = {"accuracy": (lambda fig: _draw_curves(metrics, task, fig), 9.5, 3.8)}
    if metrics.results[f"test_{task.objective.score}"] is not None:
        figures[task.report.figure] = (lambda fig: _draw_test(metrics, task, fig), 6.5, 5.5)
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

    def draw(fig: Figure) -> None:
        rows = fig.subplots(len(groups), 2, squeeze=False)
        for (left, right), (objective, group) in zip(rows, groups.items(), strict=True):
            plotting.compare({name: each.history for name, each in group.items()}, ax=left)
            main_score = next(iter(objective_named(objective).titles))
            _draw_test_scores(group, main_score, right)

    row_height = max(3.8, 0.25 * len(runs))
    return render_png(draw, 10, len(groups) * row_height)


def _draw_test_scores(runs: dict[str, Metrics], score: str, ax: Axes) -> None:
    factor, label = axis_of(score)
    for row, metrics in enumerate(runs.values()):
        value = metrics.results[f"test_{score}"]
        if value is not None:
            error = factor * (metrics.test_std or 0)
            ax.errorbar(factor * value, row, xerr=error, color=style(row)["color"], fmt="o")
    ax.set_yticks(range(len(runs)), map(legible, runs), **plain())
    ax.set(xlabel=f"test {label} ± standard deviation", ylim=(len(runs) - 0.5, -0.5))
    ax.grid(alpha=0.25)


def _draw_test(metrics: Metrics, task: Task, fig: Figure) -> None:
    task.report.draw(metrics.results, fig)
    title = "Test set"
    if len(metrics.trials) > 1:
        title = f"Test sets of {len(metrics.trials)} trials together"
    fig.suptitle(title, fontsize=11)


def _draw_curves(metrics: Metrics, task: Task, fig: Figure) -> None:
    """The learning curves: the score on the left, and the loss on the right."""
    left, right = fig.subplots(1, 2)
    plotting.accuracy(metrics.history, ax=left)
    plotting.loss(metrics.history, ax=right)
    if task.config.loss:
        right.set_ylabel(legible(task.config.loss), **plain())
    fig.suptitle(_curves_title(metrics, task), **plain())

    worse_epochs = sum(epoch["train_loss"] > epoch["validation_loss"] for epoch in metrics.history)
    if worse_epochs > len(metrics.history) / 4:
        reasons = "; ".join(_reasons_for_higher_training_loss(task.config))
        fig.supxlabel(f"Why the training curve can be worse: {reasons}.", fontsize=9)


def _curves_title(metrics: Metrics, task: Task) -> str:
    objective = task.objective
    title = f"{legible(metrics.model)} on {legible(metrics.dataset)}"
    test_score = metrics.results[f"test_{objective.score}"]
    if test_score is not None:
        title += f": test {objective.titles[objective.score]} {task.report.text(test_score)}"
    if len(metrics.trials) > 1:
        title += f" (mean of {len(metrics.trials)} trials; curves of the saved one)"
    return title


def _reasons_for_higher_training_loss(config: Config) -> list[str]:
    reasons = ["it is a mean over the epoch"]
    if config.recipe.warp or config.recipe.shift:
        reasons.append("its images are augmented")
    if config.architecture.dropout and not config.is_custom:
        reasons.append("dropout is on")
    return reasons
