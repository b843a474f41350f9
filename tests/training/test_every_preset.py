"""Every preset of every task learns every objective. Only the length of training is cut."""

import dataclasses

import numpy as np
import pytest
import toys

import paddle_gcn as pg
from paddle_gcn.tasks.graphs.presets import GRAPH_PRESETS
from paddle_gcn.tasks.images.presets import IMAGE_PRESETS
from paddle_gcn.tasks.nodes.presets import NODE_PRESETS
from paddle_gcn.tasks.pixels.presets import PIXEL_PRESETS
from paddle_gcn.tasks.superpixels.presets import REGION_PRESETS

pytestmark = pytest.mark.usefixtures("no_figures")


def images(objective, **options):
    data = pg.load_images(toys.write_images(objective), objective=objective)
    if options["model"] != "classic":  # Its five narrow layers need their whole training.
        options |= {"epochs": 8, "batch_size": 16}
    return pg.train_images(data, "run", **options)


def superpixels(objective, **options):
    return images(objective, graph="superpixels", **options)


def nodes(objective, **options):
    return pg.train_nodes(toys.bags_of_words(objective, words=350), "run", epochs=100, **options)


def graphs(objective, **options):
    data = pg.load_graphs(toys.write_graphs(objective), objective=objective)
    split = range(36), range(36, 40), range(40, 60)
    return pg.train_graphs(data, "run", split=split, epochs=20, **options)


def pixels(objective, **options):
    data = pg.load_scene(*toys.write_scene(objective), objective=objective)
    return pg.train_pixels(data, "run", train_share=0.5, epochs=2, **options)


PRESETS = {
    images: IMAGE_PRESETS,
    superpixels: REGION_PRESETS,
    nodes: NODE_PRESETS,
    graphs: GRAPH_PRESETS,
    pixels: PIXEL_PRESETS,
}


def require_learned(metrics):
    """At most half of the baseline's error is left."""
    if metrics["objective"] == "classification":
        assert 1 - metrics["test_accuracy"] < (1 - metrics["constant_accuracy"]) / 2
    elif metrics["objective"] == "regression":
        assert 1 - metrics["test_r2"] < (1 - max(metrics["constant_r2"], 0)) / 2
    else:
        assert 1 - metrics["test_f1"] < (1 - metrics["constant_f1"]) / 2
        assert metrics["test_auc"] > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("objective", toys.OBJECTIVES)
@pytest.mark.parametrize(
    ("train", "model"), [(train, model) for train, names in PRESETS.items() for model in names]
)
def test_a_preset_clearly_beats_the_baseline(train, model, objective):
    require_learned(train(objective, model=model, progress=False))


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["regression", "multilabel"])
def test_nodes_learn_thirty_targets_from_bags_of_words(objective):
    data = toys.bags_of_words(objective, topics=30)
    require_learned(pg.train_nodes(data, "run", progress=False))


def test_rare_labels_start_at_their_share_of_the_training_nodes():
    data = toys.bags_of_words("multilabel")
    pg.train_nodes(data, "run", epochs=1, learning_rate=1e-9, progress=False)
    confidences = [list(each["confidences"].values()) for each in pg.predict("run", data)]
    np.testing.assert_allclose(np.mean(confidences, axis=0), 1 / 7, atol=0.02)


@pytest.mark.slow
def test_the_classes_of_cora_are_learned_as_labels(real_data):
    data = pg.load_nodes("cora", data_dir=real_data)
    data = dataclasses.replace(data, labels=np.eye(7)[data.labels], objective="multilabel")
    metrics = pg.train_nodes(data, "run", progress=False)
    assert metrics["validation_f1"] > 0.65
    assert metrics["test_auc"] > 0.93
