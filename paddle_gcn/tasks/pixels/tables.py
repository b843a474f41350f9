"""The table of a map, with a row for each class or target: count, store and print it."""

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

    def add(self, predictions: np.ndarray, areas: np.ndarray, is_outside: np.ndarray) -> None:
        """Add a tile. Each array has one entry for each pixel with data."""
        self.count += len(predictions)
        self.count_outside += int(is_outside.sum())
        if self._legend:
            size = len(self._sums)
            self._sums += np.bincount(predictions, minlength=size)
            self._areas += np.bincount(predictions, areas, minlength=size)
            self._outside += np.bincount(predictions[is_outside], minlength=size)
            return
        self._sums += predictions.sum(axis=0)
        if self._objective.is_continuous:
            self._areas += areas.sum()
            self._outside += is_outside.sum()
        else:
            self._areas += areas @ predictions
            self._outside += predictions[is_outside].sum(axis=0)

    def rows(self, with_range: bool = False) -> list[Prediction]:
        is_continuous = self._objective.is_continuous
        has_areas = np.isfinite(self._areas).all()
        rows = []
        for index, name in enumerate(self._objective.names):
            total = float(self._sums[index])
            row: Prediction = {"label": name}
            if self._legend:
                row["value"] = self._legend.values[index]
            if is_continuous:
                row |= {"pixels": self.count, "mean": total / self.count}
            else:
                row |= {"pixels": int(total), "share": total / self.count}
            row["area"] = float(self._areas[index]) if has_areas else None
            if with_range:
                row["out_of_range_pixels"] = int(self._outside[index])
                row["out_of_range_share"] = self.count_outside / self.count
            rows.append(row)
        return rows


def class_table(rows: list[Prediction], results: Mapping[str, Any]) -> bytes:
    """The rows of `Totals`, with the test scores of each."""
    confusion = results.get("confusion")
    for index, row in enumerate(rows):
        row["area_m2"] = row.pop("area")
        if confusion:
            row |= _class_scores(confusion, index)
        else:
            scores = results["by_name"][row["label"]]
            score_names = max(results["by_name"].values(), key=len)  # A target may lack some.
            row |= {f"test_{name}": scores.get(name) for name in score_names}
    header = list(rows[0])
    cells = [[_text(cell) for cell in row.values()] for row in rows]
    return to_csv([header, *cells])


def _class_scores(confusion: list[list[int]], index: int) -> dict[str, float | None]:
    """A class's recall, precision and IoU. The first two have their names from remote sensing."""
    correct = confusion[index][index]
    true = sum(confusion[index])
    predicted = sum(counts[index] for counts in confusion)
    scores: dict[str, float | None] = dict.fromkeys(["producers_accuracy", "users_accuracy", "iou"])
    if true:
        scores["producers_accuracy"] = correct / true
    if predicted:
        scores["users_accuracy"] = correct / predicted
    if true or predicted:
        scores["iou"] = correct / (true + predicted - correct)
    return scores


def printed_table(predictions: list[Prediction]) -> Rows:
    """The table to print. It omits failed files, and "out of range" if no pixel is."""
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


def _text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:.6g}" if abs(cell) < 1e6 else f"{cell:.0f}"
    return str(cell)
