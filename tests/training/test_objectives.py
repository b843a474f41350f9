"""Numbers and several labels: their scores, their losses, and their bad input."""

import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import paddle
import pytest
import toys
from helpers import close, refused, stopped_at, tensor
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import paddle_gcn as pg
from paddle_gcn.objectives import objective_named
from paddle_gcn.specs import Scaling

pytestmark = pytest.mark.usefixtures("no_figures")
SPLIT = range(40), range(40, 50), range(50, 60)
NODES = "train-nodes", "--dataset=towns", "--label-column=upper", "--epochs=2"


def graphs(objective="regression"):
    return pg.load_graphs(toys.write_graphs(objective), objective=objective)


def train(data, out="run", **options):
    usual = {"split": SPLIT, "epochs": 2, "hidden": 4, "progress": False}
    usual |= {"hidden": None} if "model" in options else {}
    return pg.train_graphs(data, out, **usual | options)


class Mean(paddle.nn.Layer):
    def __init__(self, outputs=2):
        super().__init__()
        self.head, self.body = pg.DenseLayer(2, outputs), pg.DenseLayer(2, 2)

    def forward(self, x, graph):
        return self.head(pg.readout(self.body(x), graph, "mean"))


def random_case(seed, objective):
    rng = np.random.default_rng(seed)
    outputs, targets = rng.integers(-3, 4, (30, 3)) / 2, rng.normal(size=(30, 3))
    targets = targets * [1, 50, 3] if objective == "regression" else 1.0 * (targets > 0)
    targets[:2], targets[2:][rng.random((28, 3)) < 0.2] = [[0] * 3, [1] * 3], np.nan
    scaling = Scaling("columns", (1, -2, 0), (2, 40, 3)) if objective == "regression" else None
    return objective_named(objective)("abc", *filter(None, [scaling])), outputs, targets


@given(st.integers(0, 999))
def test_the_scores_of_regression_follow_their_definitions(seed):
    objective, outputs, targets = random_case(seed, "regression")
    errors = outputs * [2, 40, 3] + [1, -2, 0] - targets
    r2 = 1 - np.nanmean(errors**2, axis=0) / np.nanvar(targets, axis=0)
    expected = np.nanmean(errors**2) ** 0.5, np.nanmean(abs(errors)), r2.mean()
    close(list(objective.scores(outputs, targets).values()), expected)
    first = objective.details(outputs[:10], targets[:10], {})
    both = objective.details(outputs[10:], targets[10:], first)
    close([each["mae"] for each in both["by_name"].values()], np.nanmean(abs(errors), axis=0))
    close(sorted(both["points"]["b"][0]), np.sort(targets[~np.isnan(targets[:, 1]), 1]))


@given(st.integers(0, 999))
def test_the_scores_of_several_labels_follow_their_definitions(seed):
    objective, outputs, targets = random_case(seed, "multilabel")
    said, true = outputs[~np.isnan(targets)] > 0, targets[~np.isnan(targets)] == 1
    pairs = [(o[t == 1], o[t == 0]) for o, t in zip(outputs.T, targets.T, strict=True)]
    areas = [stats.mannwhitneyu(a, b).statistic / (len(a) * len(b)) for a, b in pairs]
    expected = stats.hmean([true[said].mean(), said[true].mean()]), np.mean(areas)
    close(list(objective.scores(outputs, targets).values()), expected)


def test_an_answer_names_the_labels_whose_confidence_is_above_a_half():
    objective = random_case(0, "multilabel")[0]
    (answer,) = objective.predictions(np.array([[0.01, -0.01, 3.0]]))
    assert answer["labels"] == [name for name, p in answer["confidences"].items() if p > 0.5]
    assert len(answer["labels"]) == 2


@pytest.mark.parametrize("name", ["regression", "multilabel"])
def test_a_loss_has_the_slopes_of_its_formula_and_none_where_a_target_is_missing(name):
    objective, outputs, targets = random_case(0, name)
    objective.loss(live := tensor(outputs, grad=True), targets, 0.5, 0.0).backward()
    steps = 1e-6 * np.eye(3)
    slopes = [
        (objective.losses(outputs + step, targets) - objective.losses(outputs - step, targets))
        / 2e-6
        for step in steps
    ]
    close(live.grad, 0.5 * np.array(slopes).T, 1e-5)
    assert not live.grad.numpy()[np.isnan(targets)].any()


def test_a_fixed_split_is_kept_and_its_test_part_reaches_only_the_score():
    data = graphs()
    metrics = train(data)
    values = np.array([answer["value"] for answer in pg.predict("run", data)])
    close(metrics["test_rmse"], np.sqrt(np.mean((values - data.labels)[50:] ** 2)), 1e-5)
    guess = np.nanmean(data.labels[:40], axis=0)
    close(metrics["constant_mae"], abs(guess - data.labels[50:]).mean())
    train(dataclasses.replace(data, labels=data.labels * (np.arange(60) < 50)[:, None]), "other")
    assert pg.predict("other", data) == pg.predict("run", data) and metrics["test_size"] == 10


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        (([0, 1], [1], [2]), "graph 1 twice"),
        (([0], [1], [60]), "graph 60"),
        (([0], [1]), "three lists"),
        (([True], [False], [True]), "three lists"),
        (([0, 1], [], [2]), "validation"),
    ],
)
def test_a_bad_split_is_refused(split, cause):
    with pytest.raises(ValueError, match=cause):
        train(graphs(), split=split)


def test_an_own_loss_decides_what_is_learned_and_is_needed_to_resume():
    def quantile(share):
        return lambda outputs, y: paddle.maximum(share * (y - outputs), (share - 1) * (y - outputs))

    noise = np.random.default_rng(0).normal(100, 10, 60)
    data = dataclasses.replace(graphs(), labels=noise, class_names=["noise"])
    options = {"model": lambda: Mean(1), "epochs": 30, "learning_rate": 0.1, "resume": True}
    for share in (0.1, 0.9):
        with stopped_at(2):
            train(data, f"run{share}", loss=quantile(share), **options)
        with pytest.raises(ValueError, match="began with your own loss"):
            train(data, f"run{share}", **options)
        last = train(data, f"run{share}", loss=quantile(share), **options)["history"][-1]
        answers = pg.predict(f"run{share}", data, network=options["model"])
        values = np.array([answer["value"] for answer in answers])
        close((noise < values)[:40].mean(), share, 0.1)
        validated = (tensor(each[40:50]) for each in (values, noise))
        close(last["validation_loss"], quantile(share)(*validated).mean(), 1e-4)


def standardised_error(outputs, targets):
    std = tensor(np.nanstd(graphs().labels[:40], axis=0))
    return paddle.nn.functional.mse_loss(outputs / std, targets / std)


@pytest.mark.parametrize(
    ("objective", "loss"),
    [
        ("classification", paddle.nn.CrossEntropyLoss()),
        ("regression", standardised_error),
        # Paddle's BCEWithLogitsLoss has a wrong slope where a logit is exactly 0.
        ("multilabel", lambda z, y: paddle.nn.functional.binary_cross_entropy(z.sigmoid(), y)),
    ],
)
def test_paddles_loss_trains_as_ours_does(objective, loss):
    data, options = graphs(objective), {"model": Mean, "batch_size": 16}
    train(data, "ours", **options)
    train(data, "stock", loss=loss, **options)
    ours, stock = (pg.load_model(run, network=Mean).parameters() for run in ("ours", "stock"))
    for a, b in zip(ours, stock, strict=True):
        close(a, b, 1e-5)


def test_a_start_from_another_objective_keeps_the_body_and_says_so():
    def weights(run):
        return [w.numpy() for w in pg.load_model(run, network=lambda: Mean(outputs)).parameters()]

    outputs = 2
    train(graphs("classification"), "first", model=Mean)
    data, frozen, before = graphs(), {"learning_rate": 1e-12, "seed": 1}, weights("first")
    data, outputs = dataclasses.replace(data, labels=data.labels[:, 0], class_names=["a"]), 1
    train(data, "second", model=lambda: Mean(1), init="first", **frozen)
    close(weights("second")[2], before[2], 1e-6)
    assert "new head for regression" in Path("second/config.json").read_text()
    # The same targets keep the head, and so its units.
    moved = dataclasses.replace(data, labels=data.labels + 900)
    train(moved, "third", model=lambda: Mean(1), init="second", **frozen)
    a, b = (pg.predict(run, data, network=Mean(1))[0]["value"] for run in ("second", "third"))
    close(a, b, 1e-6)


def test_a_head_of_the_same_shape_is_new_for_another_objective():
    train(data := graphs("multilabel"), "first")
    train(
        dataclasses.replace(data, objective="regression"), init="first", learning_rate=1e-12, seed=1
    )
    old, new = pg.load_model("first"), pg.load_model("run").network
    close(old.hidden.weight, new.hidden.weight, 1e-6)
    assert abs(old.output.weight - new.output.weight).max() > 0.1


def test_the_laplacian_smooths_a_single_number():
    def roughness(model):
        pg.train_nodes(data, model, model=model, epochs=5, dropout=0, progress=False)
        return np.diff([answer["value"] for answer in pg.predict(model, data)]).std()

    path, noise = toys.write_nodes("regression"), np.random.default_rng(0).random((120, 8))
    data = pg.load_nodes(path, label_column="upper", objective="regression")
    data = dataclasses.replace(data, features=noise, feature_names=None, labels=noise[:, 0])
    assert roughness("mlp-laplacian") < 0.9 * roughness("mlp")


def test_nodes_have_their_predictions_in_the_users_units_and_compare_with_classes(cli):
    toys.write_nodes("regression")
    assert cli(*NODES, "--label-column=lower", "--objective=regression", "--out=run")[0] == 0
    rows = list(csv.DictReader(Path("run/predictions.csv").read_text().splitlines()))
    printed = [line.split("\t") for line in cli("predict", "run", "towns")[1].splitlines()]
    stored = [[float(row[f"prediction {name}"]) for name in ("upper", "lower")] for row in rows]
    close(np.array(printed)[:, 1:].astype(float), stored, 1e-5)
    assert rows[3]["label lower"] == "" and float(rows[3]["label upper"]) > 5000
    refused(cli("train-nodes", "--resume", "--out=run", "--objective=multilabel"), "began with")
    toys.write_nodes("classification")
    refused(cli("evaluate", "run"), "lower is missing")
    assert cli(*NODES, "--out=classes")[0] == 0
    table = cli("compare", "run", "classes")[1].splitlines()
    assert "RMSE" in table[1] and table[2].endswith("%")


def test_targets_are_matched_by_name():
    train(data := graphs())
    swapped = {"labels": data.labels[:, ::-1], "class_names": data.class_names[::-1]}
    assert pg.evaluate("run", dataclasses.replace(data, **swapped)) == pg.evaluate("run", data)
    with pytest.raises(ValueError, match="trained with objective=regression"):
        pg.evaluate("run", graphs("multilabel"))


def test_only_nan_or_an_empty_cell_is_missing():
    toys.write_nodes("regression", 6)
    rows = [f"n{n};{n};{cell}" for n, cell in enumerate(["-1", "0", "", "NaN", "2,5", "1e3"])]
    Path("towns/nodes.csv").write_text("\n".join(["Survey", "", "ID;u;Target", *rows]))
    data = pg.load_nodes("towns", objective="regression")
    np.testing.assert_array_equal(data.labels[:, 0], [-1, 0, np.nan, np.nan, 2.5, 1000])
    assert sorted([*data.train, *data.validation, *data.test]) == [0, 1, 4, 5]


@pytest.mark.parametrize("title", ["", "solubility\r\n"])
@pytest.mark.parametrize("gap", ["", "nan"])
def test_a_tu_set_may_lack_a_target(title, gap):
    folder = toys.write_graphs("regression", 4)
    (folder / "SET_graph_attributes.txt").write_text(f"{title}{gap}\r\n-1\r\n{gap}\r\n0.5\r\n")
    labels = pg.load_graphs(folder, objective="regression").labels
    np.testing.assert_array_equal(labels[:, 0], [np.nan, -1, np.nan, 0.5])


def replace_cell(file, line, cell):
    lines = Path(file).read_text().splitlines()
    lines[line - 1] = f"{lines[line - 1].rpartition(',')[0]},{cell}"
    Path(file).write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("objective", "cell", "cause"),
    [
        ("regression", "high", "not a number"),
        ("regression", "inf", "number"),
        ("multilabel", "2", "0 or 1"),
        ("multilabel", "-1", "0 or 1"),
    ],
)
def test_a_bad_target_is_named_with_its_file_and_line(objective, cell, cause, cli):
    replace_cell(toys.write_nodes(objective) / "nodes.csv", 7, cell)
    words = *NODES, "--label-column=lower", "--objective", objective
    refused(cli(*words), "nodes.csv, line 7", cause)
    (file,) = toys.write_graphs(objective).glob("*graph_[al]*")
    replace_cell(file, 7, cell)
    refused(cli("train-graphs", "--dataset=SET", *words[-2:]), f"{file.name}, line 7", cause)
    header = ",".join([*(f"p{n}" for n in range(9)), "upper", "lower"])
    Path("set.csv").write_text("\n".join([header, *["9," * 9 + "1,0"] * 9]))
    replace_cell("set.csv", 7, cell)
    refused(cli("train", "--dataset=set.csv", *words[2:]), "set.csv, line 7", cause)
    assert not list(Path().glob("runs/*"))


def test_targets_of_the_wrong_shape_are_refused():
    data = graphs()
    for labels in (data.labels[:, 0], data.labels[1:], data.labels.T):
        with pytest.raises(ValueError, match=r"shape \[60, 2\]"):
            dataclasses.replace(data, labels=labels)
    with pytest.raises(ValueError, match="objective=regression"):
        dataclasses.replace(data, objective="classification")
    with pytest.raises(ValueError, match="has a value for y2"):
        train(dataclasses.replace(data, labels=data.labels * [1, np.nan]))
    np.savez("set.npz", x=np.zeros((9, 4, 4)), y=np.ones((9, 3)), class_names=["a", "b"])
    with pytest.raises(ValueError, match=r"y of set.npz needs targets of shape \[9, 2\]"):
        pg.load_images("set.npz", objective="multilabel")


def test_measurements_are_never_classes_in_silence(cli):
    def with_labels(labels):
        rows = [f"n{n},{n % 7},{label}" for n, label in enumerate(labels)]
        Path("towns/nodes.csv").write_text("\n".join(["id,u,upper", *rows]))
        return cli(*NODES)

    toys.write_nodes("regression")
    for labels in (np.arange(120) / 7, 20_000 + 371 * np.arange(120)):
        refused(with_labels(labels), "--objective regression")
    status, _, notes = with_labels(18 + np.arange(120) % 24)
    assert status == 0 and "--objective regression" in notes
    assert "objective" not in with_labels(np.arange(120) % 24)[2]
    refused(cli(*NODES, "--label-column=u"), "--objective multilabel")
    toys.write_graphs("regression")
    refused(cli("train-graphs", "--dataset=SET"), "--objective regression")
    refused(cli("train", "--dataset", toys.write_images("multilabel")), "--objective multilabel")
    refused(cli("train", "--dataset=mnist-5k", "--objective=regression"), "one class")


def test_a_measured_picture_is_changed_only_on_request():
    data = pg.load_images(toys.write_images("regression"), objective="regression")
    for augment in (None, True):
        options = {"model": "deep", "stages": [2], "epochs": 1, "progress": False}
        pg.train_images(data, f"run{augment}", augment=augment, **options)
        recipe = json.loads(Path(f"run{augment}/config.json").read_bytes())["recipe"]
        assert bool(recipe["recolour"]) == bool(recipe["warp"]) == bool(augment)
