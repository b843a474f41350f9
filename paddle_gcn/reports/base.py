"""The report that an objective has unless it brings its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ..notices import some_of
from ..objectives.base import Hits, Objective, Prediction

Rows = list[Sequence[object]]  # A table, with its header first.


class Report:
    """It suits any objective whose targets are a row of numbers."""

    figure: ClassVar[str] = "scores"  # The stem of the file that `draw` makes.

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.names = objective.names

    @property
    def headings(self) -> list[str]:
        """Of the `cells`."""
        return list(next(self.objective.predictions(np.zeros((1, len(self.names))))))

    def cells(self, prediction: Prediction) -> list[str]:
        """A prediction, as `predict` prints it."""
        return [str(prediction[key]) for key in self.headings]

    def caption(self, target: Any) -> str:
        """One example's target, in a few words."""
        return ", ".join("?" if np.isnan(value) else f"{value:.4g}" for value in target)

    def columns(self, outputs: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """The columns of `predictions.csv`."""
        predicted = self.each("prediction", self.objective.predicted_targets(outputs), ".9g")
        return predicted | self.each("label", targets)

    def text(self, value: float | None) -> str:
        return "-" if value is None else f"{value:.4g}" if value < 1e4 else f"{value:,.0f}"

    def each(self, title: str, values: np.ndarray, style: str = ".15g") -> dict[str, Any]:
        """A column of text for each name, which is empty for NaN."""
        titles = [f"{title} {name}" for name in self.names] if len(self.names) > 1 else [title]
        texts = (["" if np.isnan(v) else format(v, style) for v in column] for column in values.T)
        return dict(zip(titles, texts, strict=True))

    def evaluation(self, result: Mapping[str, Any]) -> Iterator[str | Rows]:
        """The lines and tables that `evaluate` prints."""
        scores = (
            f"{title} {self.text(result[score])}" for score, title in self.objective.titles.items()
        )
        yield f"{', '.join(scores)} on {result['dataset']}"
        hits = self.objective.hits(result)
        rows: Rows = [[self.objective.noun, "examples", *self.objective.titles.values()]]
        if hits:
            rows[0] = [*rows[0], "positives", "recall"]
        for name, each in result["by_name"].items():
            row = [
                name,
                each["examples"],
                *(self.text(each.get(score)) for score in self.objective.titles),
            ]
            if hits:
                row += [hits[name].examples, recall_text(hits[name])]
            rows.append(row)
        yield rows
        yield from self._rarely_found_lines(result)

    def rarely_found_text(self, details: Mapping[str, Any]) -> str:
        hits = self.objective.hits(details)
        rare = self.objective.rarely_found(details)
        return some_of([f"{name} (recall {recall_text(hits[name])})" for name in rare])

    def _rarely_found_lines(self, result: Mapping[str, Any]) -> Iterator[str]:
        text = self.rarely_found_text(result)
        if text:
            yield f"Rarely found: {text}"

    def draw(self, results: Mapping[str, Any], fig: Any) -> None:
        """The figure of the objective's `details`."""
        from ..plotting.predictions import scores_by_name

        scores_by_name(results["by_name"], self.objective.titles, fig)


def recall_text(hits: Hits) -> str:
    return share_text(hits.found, hits.examples)


def share_text(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
