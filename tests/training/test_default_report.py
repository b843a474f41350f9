"""An objective without a report of its own."""

import numpy as np
from matplotlib.figure import Figure

from paddle_gcn.objectives.regression import Regression
from paddle_gcn.reports import report_of


class Counting(Regression):
    pass


def test_a_new_objective_is_printed_and_drawn():
    objective = Counting(["cars", "vans"])
    report = report_of(objective)
    outputs = np.array([[1.0, 2.0], [3.0, 5.0]])
    scores, details = objective.tested([(outputs, outputs + 2)])
    line, table = report.evaluation(scores | details | {"dataset": "roads"})
    assert line.startswith("RMSE 2, MAE 2") and table[2][:3] == ["vans", 2, "2"]
    assert report.headings == ["value"]
    assert report.cells(next(objective.predictions(outputs))) == ["[1.0, 2.0]"]
    assert list(report.columns(outputs, outputs + 2)["label vans"]) == ["4", "7"]
    figure = Figure()
    report.draw(details, figure)
    assert "vans" in [label.get_text() for label in figure.axes[0].get_yticklabels()]
