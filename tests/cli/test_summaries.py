"""A summary says what a score hides."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle_gcn as pg
from paddle_gcn.cli import report
from paddle_gcn.runs.folder import Run

pytestmark = pytest.mark.usefixtures("no_figures")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def write_imbalanced(objective):
    """All images are the same, so the class of one in twenty cannot be found."""
    labels = (np.arange(300) % 20 > 0).astype(int)
    if objective == "multilabel":
        labels = np.eye(2)[labels]
    images = np.broadcast_to(np.arange(64, dtype=np.uint8).reshape(8, 8), (300, 8, 8))
    train = {"x_train": images[:200], "y_train": labels[:200]}
    np.savez("set.npz", **train, x_test=images[200:], y_test=labels[200:], class_names=["a", "b"])


@pytest.mark.parametrize("objective", ["classification", "multilabel"])
def test_a_class_that_is_never_found_is_counted_and_named(objective, cli):
    write_imbalanced(objective)
    words = "--dataset=set.npz", "--out=run", "--epochs=5", "--objective", objective
    summary = cli("train", *words)[1]
    metrics = json.loads(Path("run/metrics.json").read_text())
    counts = metrics["class_counts"]["a"]
    assert (counts["train"] + counts["validation"], counts["test"]) == (10, 5)
    assert re.search(rf"\na +{counts['train']} +{counts['validation']} +5 +0.0%\n", summary)
    title = {"classification": "image classification", "multilabel": "multi-label classification"}
    assert re.search(f"\nTask +{title[objective]}", summary)
    result = pg.evaluate("run")
    assert result["rarely_found"] == metrics["rarely_found"] == ["a"]
    assert result["class_counts"] == {"a": {"test": 5}, "b": {"test": 95}}
    for text in (summary, cli("evaluate", "run")[1]):
        assert re.search(r"Low recall:? +a \(recall 0.0%\)\n", text)
        assert ("alanced accuracy 50.00%" in text) == (objective == "classification")


def summary_of(capsys, **changes):
    metrics = json.loads((FIXTURES / "format_3/graphs-run/metrics.json").read_text())
    report.summary(metrics | changes, "graphs", "folds", {})
    return capsys.readouterr().out


def test_a_run_without_a_test_gives_the_reason(capsys):
    nothing = {"test_accuracy": None, "test_rmse": None, "test_f1": None}
    assert "none: one polygon" in summary_of(capsys, **nothing, no_test_reason="one polygon")


def test_of_many_classes_the_smallest_are_listed(capsys):
    counts = {f"c{k}": {"train": 100 - k, "validation": 1, "test": 1} for k in range(50)}
    scores = {"test_accuracy": 1.0, "confusion": np.eye(50, dtype=int).tolist()}
    summary = summary_of(capsys, objective="classification", class_counts=counts, **scores)
    assert re.findall(r"^c(\d+)", summary, re.M) == [str(k) for k in range(20, 50)]
    assert "Low recall" not in summary


def test_evaluate_says_how_many_examples_it_left_out(cli, monkeypatch):
    shutil.copytree(FIXTURES / "format_2/graphs-run", "run")
    result = pg.evaluate("run")
    monkeypatch.setattr("paddle_gcn.using.evaluate", lambda *_, **__: result | {"left_out": 1234})
    assert "Left out: 1,234" in cli("evaluate", "run")[1]


@pytest.mark.parametrize("run", ["format_1/graphs", "format_2/graphs-run", "format_2/labels-run"])
def test_older_metrics_still_have_a_summary(run, capsys):
    report.summary(Run(FIXTURES / run).read_metrics().as_dict(), "examples", "trials", {})
    assert re.search(r"Test \w+ +\d", capsys.readouterr().out)


@pytest.mark.parametrize("run", ["format_1/graphs", "format_2/graphs-run"])
def test_older_metrics_give_a_balanced_accuracy(run):
    matrix = np.array(json.loads((FIXTURES / run / "metrics.json").read_text())["confusion"])
    expected = (matrix.diagonal() / matrix.sum(axis=1)).mean()
    assert pg.evaluate(FIXTURES / run)["mean_class_accuracy"] == pytest.approx(expected)
