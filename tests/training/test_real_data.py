"""Quick floors, well below the figures of docs/results.md, that a broken recipe would miss."""

import pytest

import paddle_gcn as pg

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figures")]


def test_mnist(real_data):
    data = pg.load_images("mnist", data_dir=real_data)
    assert pg.train_images(data, "run", epochs=1, progress=False)["validation_accuracy"] > 0.94


def test_cora(real_data):
    data = pg.load_nodes("cora", data_dir=real_data)
    assert pg.train_nodes(data, "run", progress=False)["validation_accuracy"] > 0.77


def test_mutag(real_data):
    data = pg.load_graphs("MUTAG", data_dir=real_data)
    assert pg.train_graphs(data, "run", folds=3, epochs=30, progress=False)["test_accuracy"] > 0.75
