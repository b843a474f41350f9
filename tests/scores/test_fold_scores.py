"""The figures of a cross-validation, recomputed from what each fold's network saw and returned."""

import statistics

import numpy as np
import paddle
import pytest
import reference_scores as reference
from reference_scores import assert_has, metrics
from scipy import special

import paddle_gcn as pg

NUM_GRAPHS = 100


class Recording(paddle.nn.Layer):
    """A linear model. The first feature is the graph's index, which it only records."""

    def __init__(self):
        super().__init__()
        self.linear = pg.DenseLayer(2, 2)
        self.trained_on = set()

    def forward(self, x, graph):
        pooled = pg.readout(x, graph, "mean")
        indices = pooled.numpy()[:, 0].round().astype(int)
        outputs = self.linear(pooled[:, 1:])
        if self.training:
            self.trained_on.update(indices.tolist())
        self.last_call = indices, outputs.numpy().astype(float)
        return outputs


def noisy_graphs(objective):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(NUM_GRAPHS, 2))
    features = np.float32(np.c_[np.arange(NUM_GRAPHS), causes])[:, None].repeat(2, axis=1)
    causes = causes + rng.normal(size=causes.shape)
    targets = {
        "classification": 1 * (causes[:, 0] > 0.4),
        "regression": [50, -3] + causes * [9, 2],
        "multilabel": 1.0 * (causes > [-0.4, 0.4]),
    }[objective]
    if objective != "classification":
        targets[::6, 1] = np.nan
    graphs = [pg.grid_graph(1, 2)] * NUM_GRAPHS
    return pg.GraphData("noisy", graphs, list(features), targets, ["a", "b"], objective=objective)


def estimates_of(objective, outputs, train_targets):
    if objective == "regression":  # Standardized by the fold's own training targets, and no others.
        return outputs * np.nanstd(train_targets, axis=0) + np.nanmean(train_targets, axis=0)
    return special.expit(outputs) if objective == "multilabel" else special.softmax(outputs, axis=1)


@pytest.mark.parametrize("objective", reference.MAIN_SCORE)
def test_each_fold_and_their_mean_and_deviation(objective):
    def build():
        networks.append(Recording())
        return networks[-1]

    networks = []
    data = noisy_graphs(objective)
    options = {"folds": 3, "epochs": 3, "learning_rate": 0.1, "progress": False}
    reported = pg.train_graphs(data, "run", model=build, **options)

    folds = []
    tests = []
    for network in networks:
        if not network.trained_on:
            continue
        train_targets = data.labels[sorted(network.trained_on)]
        test, outputs = network.last_call
        assert network.trained_on.isdisjoint(test)
        pair = data.labels[test], estimates_of(objective, outputs, train_targets)
        scores = reference.scores(objective, *pair)
        baseline = reference.baseline_scores(objective, train_targets, data.labels[test])
        fold = {f"test_{name}": value for name, value in scores.items()}
        folds.append(fold | {f"constant_{name}": value for name, value in baseline.items()})
        tests.append(pair)
    assert reported["test_size"] == sum(len(targets) for targets, _ in tests) == NUM_GRAPHS
    for trial, fold in zip(reported["trials"], folds, strict=True):
        assert_has(trial, fold)
    assert_has(reported, {key: statistics.mean(fold[key] for fold in folds) for key in folds[0]})
    main = f"test_{reference.MAIN_SCORE[objective]}"
    assert_has(reported, {"test_std": statistics.stdev(fold[main] for fold in folds)})

    if objective == "classification":
        targets, probabilities = map(np.concatenate, zip(*tests, strict=True))
        confusion = metrics.confusion_matrix(targets, probabilities.argmax(axis=1))
        assert reported["confusion"] == confusion.tolist()
        return
    by_fold = [reference.scores_by_name(objective, "ab", *pair) for pair in tests]
    for name in "ab":
        sizes = [fold[name].pop("examples") for fold in by_fold]
        expected = {
            score: np.average([fold[name][score] for fold in by_fold], weights=sizes)
            for score in by_fold[0][name]
        }
        assert_has(reported["by_name"][name], expected | {"examples": sum(sizes)})
