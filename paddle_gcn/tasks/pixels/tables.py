"""A map's rows, one for each class or target: how they are counted, stored and printed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...data.csv_writing import to_csv
from ...objectives import Objective
from ...objectives.base import Prediction
from ...reports.base import Rows
from .labels.legends import Legend


class Totals:
    """Sums over the tiles of one or more scenes."""

    def __init__(self, objective: Objective, legend: Legend | None) -> None:
        self._objective = objective
        self._legend = legend
        self.count = 0
        self.count_outside = 0
        self._sums, self._areas, self._outside = np.zeros((3, len(objective.names)))

    def add(self, answers: np.ndarray, areas: np.ndarray, is_outside: np.ndarray) -> None:
        """Each has an entry for each pixel with data."""
        self.count += len(answers)
        self.count_outside += int(is_outside.sum())
        if self._legend:
            size = len(self._sums)
            self._sums += np.bincount(answers, minlength=size)
            self._areas += np.bincount(answers, areas, minlength=size)
            self._outside += np.bincount(answers[is_outside], minlength=size)
            return
        self._sums += answers.sum(axis=0)
        if self._objective.is_measured:
            self._areas += areas.sum()
            self._outside += is_outside.sum()
        else:
            self._areas += areas @ answers
            self._outside += answers[is_outside].sum(axis=0)

    def rows(self, with_range: bool = False) -> list[Prediction]:
        is_measured = self._objective.is_measured
        has_areas = np.isfinite(self._areas).all()
        rows = []
        for place, name in enumerate(self._objective.names):
            total = float(self._sums[place])
            row: Prediction = {"label": name}
            if self._legend:
                row["value"] = self._legend.values[place]
            row["pixels"] = self.count if is_measured else int(total)
            row["mean" if is_measured else "share"] = total / self.count
            row["area"] = float(self._areas[place]) if has_areas else None
            if with_range:
                row["out_of_range_pixels"] = int(self._outside[place])
                row["out_of_range_share"] = self.count_outside / self.count
            rows.append(row)
        return rows


def class_table(rows: list[Prediction], results: Mapping[str, Any]) -> bytes:
    """The rows of `Totals`, with the test scores of each."""
    for place, row in enumerate(rows):
        row["area_m2"] = row.pop("area")
        if matrix := results.get("confusion"):
            right = matrix[place][place]
            true = sum(matrix[place])
            predicted = sum(counts[place] for counts in matrix)
            row["producers_accuracy"] = right / true if true else None
            row["users_accuracy"] = right / predicted if predicted else None
            row["iou"] = right / (true + predicted - right) if true else None
        else:
            scores = results["by_name"][row["label"]]
            row |= {
                f"test_{name}": scores.get(name)
                for name in max(results["by_name"].values(), key=len)
            }
    return to_csv([list(rows[0]), *([_text(cell) for cell in row.values()] for row in rows)])


def printed_table(predictions: list[Prediction]) -> Rows:
    """Without the files that failed, and without a column that says nothing."""
    rows = [_printed_row(row) for row in predictions if "error" not in row]
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    if not any(row.get("out_of_range_pixels") for row in predictions):
        headings = [heading for heading in headings if heading != "out of range"]
    if not rows:
        return []
    return [headings, *([_text(row.get(heading)) for heading in headings] for row in rows)]


def _printed_row(prediction: Prediction) -> Prediction:
    hidden = "area", "map", "out_of_range_pixels", "out_of_range_share"
    row = {key: value for key, value in prediction.items() if key not in hidden}
    if "share" in row:
        row["share"] = f"{row['share']:.1%}"
    if prediction["area"] is not None:
        row["hectares"] = f"{prediction['area'] / 10_000:,.2f}"
    if "out_of_range_pixels" in prediction:
        row["out of range"] = f"{prediction['out_of_range_pixels'] / max(row['pixels'], 1):.1%}"
    return row


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.6g}" if abs(cell) < 1e6 else f"{cell:.0f}"
    return "" if cell is None else str(cell)
