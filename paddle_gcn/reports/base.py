"""The default report, which an objective has unless it defines its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..notices import some_of
from ..objectives.base import Hits, Objective, Prediction

if TYPE_CHECKING:
    from ..plotting.canvas import Figure

Rows = list[Sequence[object]]  # A table, with its header first.


class Report:
    """Prints and draws an objective's results. This base suits any `[n, K]` float targets."""

    figure: ClassVar[str] = "scores"  # The stem of the file that `draw` makes.
    baseline: ClassVar[str] = "Baseline"  # The summary's title for the best constant prediction.

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.names = objective.names

    @property
    def headings(self) -> list[str]:
        """The column titles for `cells`."""
        outputs = np.zeros((1, len(self.names)))
        return list(next(self.objective.predictions(outputs)))

    def cells(self, prediction: Prediction) -> list[str]:
        """A prediction, as `predict` prints it."""
        return [str(prediction[key]) for key in self.headings]

    def caption(self, target: Any) -> str:
        """One example's target, in a few words."""
        return ", ".join("?" if np.isnan(value) else f"{value:.4g}" for value in target)

    def columns(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """The columns of `predictions.csv`."""
        predicted = self.objective.predicted_targets(outputs)
        predictions = self.text_columns("prediction", predicted, ".9g")
        return predictions | self.text_columns("label", targets)

    def text(self, value: float | None) -> str:
        """A score as text, or "-" if it is undefined."""
        if value is None:
            return "-"
        if value < 1e4:
            return f"{value:.4g}"
        return f"{value:,.0f}"

    def text_columns(self, title: str, values: np.ndarray, style: str = ".15g") -> dict[str, Any]:
        """A column of text for each of the K targets in `[n, K]` values. NaN is an empty cell."""
        titles = [title]
        if len(self.names) > 1:
            titles = [f"{title} {name}" for name in self.names]

        def cell(value: float) -> str:
            return "" if np.isnan(value) else format(value, style)

        columns = ([cell(value) for value in column] for column in values.T)
        return dict(zip(titles, columns, strict=True))

    def evaluation(self, result: Mapping[str, Any]) -> Iterator[str | Rows]:
        """The lines and tables that `evaluate` prints."""
        titles = self.objective.titles
        overall = (f"{title} {self.text(result[score])}" for score, title in titles.items())
        yield f"{', '.join(overall)} on {result['dataset']}"

        hits = self.objective.hits(result)
        header = [self.objective.noun, "examples", *titles.values()]
        if hits:
            header += ["positives", "recall"]
        rows: Rows = [header]
        for name, scores in result["by_name"].items():
            row = [name, scores["examples"], *(self.text(scores.get(score)) for score in titles)]
            if hits:
                row += [hits[name].examples, recall_text(hits[name])]
            rows.append(row)
        yield rows
        yield from self._low_recall_lines(result)

    def low_recall_text(self, details: Mapping[str, Any]) -> str:
        hits = self.objective.hits(details)
        rare = self.objective.rarely_found(details)
        return some_of([f"{name} (recall {recall_text(hits[name])})" for name in rare])

    def _low_recall_lines(self, result: Mapping[str, Any]) -> Iterator[str]:
        text = self.low_recall_text(result)
        if text:
            yield f"Low recall: {text}"

    def draw(self, results: Mapping[str, Any], fig: "Figure") -> None:
        """The figure of the objective's `details`."""
        from ..plotting.predictions import scores_by_name

        scores_by_name(results["by_name"], self.objective.titles, fig)


def recall_text(hits: Hits) -> str:
    return share_text(hits.found, hits.examples)


def share_text(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
