"""A test that comes in batches, and what its scores say of each class."""

import json
import tracemalloc

import numpy as np
import pytest
from helpers import close
from hypothesis import given
from hypothesis import strategies as st

from paddle_gcn.objectives import NAMES, objective_named


def random_test(name, seed, count=40):
    """Class d has no example."""
    rng = np.random.default_rng(seed)
    targets = rng.choice(3, count, p=[0.7, 0.2, 0.1])
    if name != "classification":
        targets = np.eye(4)[targets]
        targets[rng.random(targets.shape) < 0.1] = np.nan
    return objective_named(name)("abcd"), rng.normal(size=(count, 4)), targets


@given(st.integers(0, 999))
def test_the_balanced_accuracy_is_the_mean_recall_of_the_classes_in_the_test(seed):
    objective, outputs, targets = random_test("classification", seed)
    is_right = outputs.argmax(axis=1) == targets
    recalls = {"abcd"[k]: is_right[targets == k].mean() for k in set(targets)}
    scores, details = objective.tested([(outputs, targets)])
    close(scores["accuracy"], is_right.mean())
    close(scores["mean_class_accuracy"], np.mean(list(recalls.values())))
    assert set(details["rarely_found"]) == {name for name in recalls if recalls[name] < 1 / 3}


@given(st.integers(0, 999))
def test_a_label_is_rarely_found_by_its_recall_over_all_trials(seed):
    objective, outputs, targets = random_test("multilabel", seed)
    outputs -= 0.4
    earlier = objective.tested([(outputs[:15], targets[:15])])[1]
    details = objective.tested([(outputs[15:], targets[15:])], earlier)[1]
    found = {name: outputs[targets[:, k] == 1, k] > 0 for k, name in enumerate("abcd")}
    rare = {name for name, each in found.items() if 3 * each.sum() < len(each)}
    assert set(details["rarely_found"]) == rare


@pytest.mark.parametrize("name", NAMES)
def test_batches_give_the_result_of_the_whole(name):
    objective, outputs, targets = random_test(name, 0)
    batches = zip(np.split(outputs, [7, 7, 30]), np.split(targets, [7, 7, 30]), strict=True)
    whole = objective.scores(outputs, targets), objective.details(outputs, targets, {})
    assert objective.tested(batches) == whole


@pytest.mark.parametrize("name", NAMES)
def test_no_examples_give_no_scores_and_leave_a_later_trial_as_it_is(name):
    objective, outputs, targets = random_test(name, 0)
    scores, details = objective.tested([])
    assert scores == dict.fromkeys(objective.titles)
    stored = json.loads(json.dumps(details, allow_nan=False))
    assert objective.tested([(outputs, targets)], stored) == objective.tested([(outputs, targets)])


def test_classes_are_scored_in_the_memory_of_one_batch():
    objective = objective_named("classification")([str(k) for k in range(100)])
    batches = ((np.zeros((1000, 100)), np.arange(1000) % 100) for _ in range(50))
    tracemalloc.start()
    scores = objective.tested(batches)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores["accuracy"] == 0.01
    assert peak < 5 * 1000 * 100 * 8


def test_each_split_has_the_count_of_each_class_or_label():
    def counts(name, *splits):
        return objective_named(name)("ab").class_counts(*splits)

    expected = {
        "a": {"train": 2, "validation": 0, "test": 0},
        "b": {"train": 1, "validation": 1, "test": 0},
    }
    classes = np.array([0, 1, 0, -1]), np.array([1]), np.zeros(0, int)
    labels = np.array([[1, 1], [1, np.nan], [0, 0]]), np.array([[0, 1]]), np.zeros((0, 2))
    assert counts("classification", *classes) == {"class_counts": expected}
    assert counts("multilabel", *labels) == {"class_counts": expected}
    assert counts("regression", *labels) == {}
