"""Every figure of a node run, recomputed from the outputs of its stored network."""

import json
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import reference_scores as reference
from helpers import close, tensor
from reference_scores import assert_has, assert_printed, metrics, read_csv
from scipy import special

import paddle_gcn as pg

NUM_NODES = 300
CLASSES = np.array(["ash", "beech", "cedar"])


class NodeRun(NamedTuple):
    folder: Path
    data: pg.NodeData
    reported: dict
    estimates: np.ndarray  # The probabilities or values of all nodes.

    def of(self, split):
        nodes = getattr(self.data, split)
        return self.data.labels[nodes], self.estimates[nodes]


def write_ring(folder, objective):
    """Unbalanced, noisy targets with gaps, so that no two scores coincide."""
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 6 * np.pi, NUM_NODES)
    features = np.c_[np.sin(angles), np.cos(angles)] + rng.normal(0, 0.3, (NUM_NODES, 2))
    causes = features + rng.normal(0, 0.5, features.shape)
    if objective == "classification":
        columns = ["species"]
        targets = CLASSES[np.digitize(causes[:, :1], [0.2, 1.2])]
    else:
        columns = ["upper", "lower"]
        is_regression = objective == "regression"
        values = [50, -3] + causes * [9, 2] if is_regression else 1 * (causes > [-0.3, 1.1])
        targets = values.astype(str)
        targets[::7, 1] = ""
    splits = rng.choice(["train", "validation", "test"], NUM_NODES, p=[0.4, 0.2, 0.4])
    ids = [f"n{node}" for node in range(NUM_NODES)]
    nodes = np.c_[ids, features.astype(str), targets, splits]
    header = ",".join(["id", "u", "v", *columns, "split"])
    np.savetxt(folder / "nodes.csv", nodes, "%s", ",", header=header, comments="")
    edges = np.c_[ids, np.roll(ids, 1)]
    np.savetxt(folder / "edges.csv", edges, "%s", ",", header="source,target", comments="")
    return pg.load_nodes(folder, label_column=columns, objective=objective)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    trained = {}
    for objective in reference.MAIN_SCORE:
        data = write_ring(tmp_path_factory.mktemp("ring"), objective)
        folder = tmp_path_factory.mktemp("runs") / objective
        pg.train_nodes(data, folder, epochs=20, learning_rate=0.03, progress=False)
        outputs = pg.load_model(folder)(tensor(data.features), graph=data.graph).numpy()
        estimates = {
            "classification": special.softmax(outputs, axis=1),
            "regression": outputs,
            "multilabel": special.expit(outputs),
        }
        reported = json.loads((folder / "metrics.json").read_bytes())
        trained[objective] = NodeRun(folder, data, reported, estimates[objective].astype(float))
    return trained


@pytest.fixture(params=reference.MAIN_SCORE)
def run(runs, request):
    return runs[request.param]


def summary(cli, folder):
    status, out, _ = cli("train-nodes", "--resume", "--out", folder)
    assert status == 0
    return out


def test_the_scores_and_the_baseline(run, cli):
    objective = run.data.objective
    main = reference.MAIN_SCORE[objective]
    test = reference.scores(objective, *run.of("test"))
    validation = reference.scores(objective, *run.of("validation"))[main]
    baseline = reference.baseline_scores(objective, run.of("train")[0], run.of("test")[0])
    parameters = sum(int(each.size) for each in pg.load_model(run.folder).parameters())
    assert_has(run.reported, test, "test_")
    assert_has(run.reported, baseline, "constant_")
    assert_has(run.reported, {f"validation_{main}": validation, "parameters": parameters})
    assert run.reported["test_size"] == len(run.data.test)
    assert_has(pg.evaluate(run.folder), test)

    printed = summary(cli, run.folder)
    first, *others = test.values()
    assert_printed(printed, [first, len(run.data.test), *others])
    assert_printed(printed, baseline.values())
    assert_printed(printed, [validation])
    assert_printed(printed, [parameters])


def test_the_validation_loss(run):
    targets, estimates = run.of("validation")
    if run.data.objective == "classification":
        expected = metrics.log_loss(targets, estimates / estimates.sum(axis=1, keepdims=True))
    elif run.data.objective == "regression":
        deviations = np.nanstd(run.of("train")[0], axis=0)
        expected = np.nansum(((estimates - targets) / deviations) ** 2) / targets.size
    else:
        is_known = ~np.isnan(targets)
        total = metrics.log_loss(targets[is_known], estimates[is_known], normalize=False)
        expected = total / targets.size
    assert_has(run.reported, {"validation_loss": expected})


def test_the_figures_of_each_class(runs, cli):
    run = runs["classification"]
    targets, probabilities = run.of("test")
    predicted = probabilities.argmax(axis=1)
    confusion = metrics.confusion_matrix(targets, predicted)
    precision, recall, _, support = metrics.precision_recall_fscore_support(
        targets, predicted, zero_division=np.nan
    )
    assert (confusion != confusion.T).any()
    rare = [name for name, share in zip(CLASSES, recall, strict=True) if share < 1 / 3]
    for result in (run.reported, pg.evaluate(run.folder)):
        assert result["confusion"] == confusion.tolist()
        assert sorted(result["rarely_found"]) == rare

    printed_summary = summary(cli, run.folder)
    evaluation = cli("evaluate", run.folder)[1]
    assert_printed(evaluation, [metrics.accuracy_score(targets, predicted), len(targets)])
    assert_printed(evaluation, [metrics.balanced_accuracy_score(targets, predicted)])
    for k, name in enumerate(CLASSES):
        counts = {each: (run.of(each)[0] == k).sum() for each in ("train", "validation", "test")}
        assert run.reported["class_counts"][name] == counts
        assert_printed(printed_summary, [*counts.values(), recall[k]], name)
        defined = [each for each in (support[k], precision[k], recall[k]) if not np.isnan(each)]
        assert_printed(evaluation, defined, name)
        assert_printed(evaluation, confusion[k], name)


@pytest.mark.parametrize("objective", ["regression", "multilabel"])
def test_the_scores_of_each_target(runs, objective, cli):
    run = runs[objective]
    by_name = reference.scores_by_name(objective, run.data.class_names, *run.of("test"))
    evaluated = pg.evaluate(run.folder)
    printed = cli("evaluate", run.folder)[1]
    assert_printed(printed, reference.scores(objective, *run.of("test")).values())
    for name, expected in by_name.items():
        assert_has(run.reported["by_name"][name], expected)
        assert_has(evaluated["by_name"][name], expected)
        *scores, examples = expected.values()
        assert_printed(printed, [examples, *scores], name)


def test_the_recall_of_each_label(runs, cli):
    run = runs["multilabel"]
    targets, probabilities = run.of("test")
    printed = cli("evaluate", run.folder)[1]
    for k, name in enumerate(run.data.class_names):
        is_known = ~np.isnan(targets[:, k])
        pair = targets[is_known, k], probabilities[is_known, k] > 0.5
        missed, found = metrics.confusion_matrix(*pair)[1]
        assert run.reported["positives"][name] == {"found": found, "examples": missed + found}
        assert run.reported["class_counts"][name]["test"] == missed + found
        assert_printed(printed, [missed + found, metrics.recall_score(*pair)], name)


def test_the_points_of_the_regression_figure(runs):
    run = runs["regression"]
    targets, values = run.of("test")
    for k, name in enumerate(run.data.class_names):
        pairs = np.c_[targets[:, k], values[:, k]][~np.isnan(targets[:, k])]
        close(sorted(zip(*run.reported["points"][name], strict=True)), sorted(pairs.tolist()), 1e-4)


def test_the_confidence_of_a_class_is_its_softmax(runs, cli):
    run = runs["classification"]
    predicted = CLASSES[run.estimates.argmax(axis=1)].tolist()
    confidences = run.estimates.max(axis=1)
    rows = read_csv(run.folder / "predictions.csv")
    assert [row["prediction"] for row in rows] == predicted
    close([float(row["confidence"]) for row in rows], confidences, 1e-4)
    predictions = pg.predict(run.folder, run.data)
    assert [each["label"] for each in predictions] == predicted
    close([each["confidence"] for each in predictions], confidences, 1e-5)
    printed = cli("predict", run.folder, run.data.source, "--top-classes=2")[1]
    second, first = np.sort(run.estimates[5])[-2:]
    assert_printed(printed, [first, first, second], "n5\t")


@pytest.mark.parametrize(
    ("objective", "heading"), [("regression", "prediction"), ("multilabel", "confidence")]
)
def test_the_table_has_each_value_or_sigmoid(runs, objective, heading):
    run = runs[objective]
    rows = read_csv(run.folder / "predictions.csv")
    for k, name in enumerate(run.data.class_names):
        close([float(row[f"{heading} {name}"]) for row in rows], run.estimates[:, k], 1e-4)


def test_the_mean_and_the_sample_deviation_over_seeds_are_printed(runs, cli):
    data = runs["regression"].data
    options = {"epochs": 3, "progress": False}
    alone = [pg.train_nodes(data, f"seed-{seed}", seed=seed, **options) for seed in range(3)]
    together = pg.train_nodes(data, "together", runs=3, **options)
    errors = [each["test_rmse"] for each in alone]
    expected = {"test_rmse": statistics.mean(errors), "test_std": statistics.stdev(errors)}
    assert_has(together, expected)
    assert_printed(summary(cli, "together"), expected.values())
    validation = statistics.mean(each["validation_rmse"] for each in alone)
    assert_printed(cli("compare", "together")[1], [validation, *expected.values()], "together")


def test_the_figures_of_the_depth_study(runs):
    ridge_classifier = pytest.importorskip("sklearn.linear_model").RidgeClassifier
    ring = runs["classification"].data
    noise = np.random.default_rng(0).normal(0, 1, (NUM_NODES, 2, 10))
    flags = np.float32(ring.features[..., None] > noise).reshape(NUM_NODES, -1)  # Never rescaled.
    splits = ring.train, ring.validation, ring.test
    data = pg.NodeData("flags", ring.graph, flags, ring.labels, ring.class_names, *splits)
    (row,) = pg.train_nodes(data, "run", epochs=5, depths=[2], progress=False)["depths"]

    # The preset has two layers too, so the study has trained the stored network again.
    logits = pg.load_model("run")(tensor(flags), graph=data.graph).numpy().astype(float)
    a_hat = (data.graph.adjacency.toarray() + np.eye(NUM_NODES)) / 3
    smoothed = a_hat @ a_hat @ flags
    train = smoothed[data.train]
    largest = np.linalg.norm(train - train.mean(axis=0), 2) ** 2
    targets = data.labels[data.validation]
    fits = [
        ridge_classifier(share * largest).fit(train, data.labels[data.train])
        for share in (1e-6, 1e-4, 1e-2, 1)
    ]
    expected = {
        "accuracy": metrics.accuracy_score(targets, logits[data.validation].argmax(axis=1)),
        "energy": 1 - np.trace(logits.T @ a_hat @ logits) / np.trace(logits.T @ logits),
        "smoothing_accuracy": max(fit.score(smoothed[data.validation], targets) for fit in fits),
    }
    assert_has(row, expected)
