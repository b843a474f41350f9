"""Each score as scikit-learn computes it, and readers for the numbers that a command prints."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

metrics = pytest.importorskip("sklearn.metrics")

MAIN_SCORE = {"classification": "accuracy", "regression": "rmse", "multilabel": "f1"}
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?%?")


def scores(objective, targets, estimates):
    """`estimates` are `[n, K]` probabilities, or for regression values. NaN targets are missing."""
    if objective == "classification":
        predicted = estimates.argmax(axis=1)
        return {
            "accuracy": metrics.accuracy_score(targets, predicted),
            "mean_class_accuracy": metrics.balanced_accuracy_score(targets, predicted),
        }
    is_known = ~np.isnan(targets)
    columns = [
        (targets[rows, column], estimates[rows, column]) for column, rows in enumerate(is_known.T)
    ]
    if objective == "regression":
        return {
            "rmse": metrics.root_mean_squared_error(targets[is_known], estimates[is_known]),
            "mae": metrics.mean_absolute_error(targets[is_known], estimates[is_known]),
            "r2": np.mean([metrics.r2_score(*column) for column in columns]),
        }
    return {
        "f1": metrics.f1_score(targets[is_known], estimates[is_known] > 0.5),
        "auc": np.mean([metrics.roc_auc_score(*column) for column in columns]),
    }


def scores_by_name(objective, names, targets, estimates):
    """The scores of each regression target or label, with its number of examples."""
    by_name = {}
    for column, name in enumerate(names):
        examples = np.count_nonzero(~np.isnan(targets[:, column]))
        alone = scores(objective, targets[:, [column]], estimates[:, [column]])
        by_name[name] = alone | {"examples": examples}
    return by_name


def baseline_scores(objective, train_targets, test_targets):
    """The scores of always predicting the majority class or the mean of the training targets."""
    if objective == "classification":
        constant = np.bincount(train_targets)
    else:
        constant = np.nanmean(train_targets, axis=0)
    return scores(objective, test_targets, np.tile(constant, (len(test_targets), 1)))


def assert_has(record, expected, prefix=""):
    found = {name: record[prefix + name] for name in expected}
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-7)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def _rounds_to(value, printed):
    digits = printed.removesuffix("%").replace(",", "")
    if printed.endswith("%"):
        value = 100 * value
    mantissa, _, exponent = digits.partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
    is_close = abs(float(digits) - value) <= 0.501 * last_digit
    return is_close and abs(float(digits) - value) <= 0.02 * abs(value)


def assert_printed(text, values, start=""):
    """Some line that begins with `start` has these values in a row, as far as it rounds them."""
    values = list(values)
    for line in text.splitlines():
        if not line.startswith(start):
            continue
        numbers = _NUMBER.findall(line.removeprefix(start))
        for first in range(len(numbers) - len(values) + 1):
            if all(map(_rounds_to, values, numbers[first:])):
                return
    pytest.fail(f"no line that begins with {start!r} has {values}:\n{text}")
