"""The figures of a run show that run's own numbers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import close, stopped_at, tensor, toy_images, write_club
from matplotlib.figure import Figure
from safetensors.numpy import load_file
from scipy.special import softmax

import paddle_gcn as pg
from paddle_gcn.tasks.images.presets import IMAGE_PRESETS


def images_of(fig):
    return [ax.images[0].get_array() for ax in fig.axes if ax.images]


@pytest.fixture
def drawn(monkeypatch):
    """The figures that are saved, in their order."""
    figures, save = [], Figure.savefig

    def keep(self, *arguments, **options):
        figures.append(self)
        save(self, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return figures


def test_the_figures_of_a_digit_run(digit_run, digits, drawn, cli, tmp_path):
    run = shutil.copytree(digit_run, tmp_path / "run")
    assert cli("plot", run)[0] == 0
    accuracy, confusion, filters, graph, mistakes = drawn
    network = pg.load_model(run)
    x = tensor(pg.as_signal(digits.test_images))
    logits = network(x).numpy()
    labels = digits.test_labels

    history = json.loads((run / "metrics.json").read_text())["history"]
    percents = [
        [100 * row[f"{split}_accuracy"] for row in history] for split in ("train", "validation")
    ]
    close([line.get_ydata() for line in accuracy.axes[0].lines], percents)
    assert "augmented; dropout is on" in accuracy.get_supxlabel()

    counts = np.zeros((10, 10))
    np.add.at(counts, (labels, logits.argmax(axis=1)), 1)
    close(images_of(confusion)[0], counts)

    probabilities = softmax(logits, axis=1)[np.arange(len(labels)), labels]
    close(images_of(mistakes)[0], digits.test_images[probabilities.argmin(), ..., 0] / 255)

    panels = images_of(filters)
    initial, weight, change = panels[:3]
    units = panels[6:26]
    image, *rest = panels[26:]
    maps = np.array(rest[:8])
    attributions = np.array(rest[8:])
    close(weight, np.vstack([network.features[0].weight, network.features[0].bias]))
    close(np.abs(initial[0]), np.full(8, 0.5), 1e-6)
    close(change, weight - initial)
    close(panels[3][:8], np.eye(8))
    head = network.hidden.weight.numpy().T.reshape(-1, 14, 14, 8).sum(axis=3)
    assert all(np.abs(head - unit).max(axis=(1, 2)).min() < 1e-6 for unit in units[10:])
    shifts = np.linalg.norm(np.subtract(units[10:], units[:10]), axis=(1, 2))
    assert shifts.mean() > np.linalg.norm(head, axis=(1, 2)).mean()
    moved = np.linalg.norm(change[0]) / np.linalg.norm(initial[0])
    close(filters.axes[0].patches[0].get_height(), moved, 1e-5)

    whole, inside, corner = graph.axes
    close(whole.collections[1].get_facecolor()[:, 0], digits.test_images[0].ravel() / 255)
    assert {text.get_text() for text in inside.texts} == {"0.20"}
    assert {text.get_text() for text in corner.texts} == {"0.33", "0.29", "0.25", "0.22", "0.20"}
    close(image, digits.test_images[0, ..., 0] / 255)
    close(maps, network.features[0](network.standardize(x[0])).numpy().T.reshape(8, 28, 28), 1e-5)
    assert maps.std(axis=(1, 2)).min() > 0.05, "a filter is dead"
    assert attributions.sum(axis=(1, 2)).argmax() == logits[0].argmax()


@pytest.mark.filterwarnings("error:constrained_layout")
@pytest.mark.parametrize("model", IMAGE_PRESETS)
def test_every_preset_learns_and_draws_its_first_feature_map(model, drawn):
    data = toy_images(shape=(9, 6, 3))
    options = {"model": model, "epochs": 12, "batch_size": 8, "progress": False}
    assert pg.train_images(data, "run", **options)["test_accuracy"] == 1
    network = pg.load_model("run")
    first = getattr(network.features[0], "layer", network.features[0])
    y = first(network.standardize(tensor(pg.as_signal(data.test_images[:1]))))[0, :, 0]
    shown = [each for each in images_of(drawn[2]) if each.shape == (9, 6)]
    assert any(np.allclose(each.ravel(), y.numpy(), atol=1e-5) for each in shown)


def test_a_resumed_run_shows_the_same_initial_weights(no_figures):
    data, options = toy_images(), {"model": "monet", "epochs": 3, "progress": False}
    pg.train_images(data, "whole", **options)
    with stopped_at(2):
        pg.train_images(data, "resumed", **options)
    pg.train_images(data, "resumed", resume=True, progress=False)
    whole, resumed = (load_file(f"{run}/samples.safetensors") for run in ("whole", "resumed"))
    assert whole["moved"].min() > 0
    for name in whole:
        close(resumed[name], whole[name], 1e-5)


def test_a_superpixel_run_draws_its_regions_and_the_direction_of_its_kernels(drawn):
    data, options = toy_images(shape=(9, 6, 3)), {"stages": [8], "epochs": 1, "progress": False}
    pg.train_images(data, "run", model="deep", graph="superpixels", **options)
    (x, graph), filters = pg.superpixel_graph(data.test_images[0]), drawn[-2]
    close(filters.axes[0].lines[0].get_xydata(), x[:, :-3:-1] * 9 - [2, 0.5], 1e-5)
    assert len(filters.axes[0].collections[1].get_segments()) == graph.num_edges
    weight = pg.load_model("run").blocks[0].layer.weight.numpy()[1:, 0, 0]
    squared_distances = np.array([0, 4, 2, 2])  # From "above" to above, below, left and right.
    close(images_of(filters)[2][10, 20], weight @ np.exp(-squared_distances / (2 * 0.7**2)), 1e-5)


def test_the_depth_figure_has_both_accuracies_and_both_energies():
    keys = "depth", "accuracy", "smoothing_accuracy", "energy", "smoothing_energy"
    rows = [dict(zip(keys, row, strict=True)) for row in [(2, 0.8, 0.9, 3, 4), (8, 0.2, 0.7, 5, 6)]]
    lines = [line for ax in pg.plotting.oversmoothing(rows).axes for line in ax.lines]
    close([line.get_ydata() for line in lines], [[80, 20], [90, 70], [3, 5], [4, 6]])


def test_a_comparison_draws_each_accuracy_with_its_standard_deviation(drawn, cli):
    data = pg.load_nodes(write_club(Path("club")))
    metrics = pg.train_nodes(data, "run", model="mlp", runs=3, epochs=2, progress=False)
    cli("compare", "run")
    ((low, high),) = drawn[-1].axes[1].collections[0].get_segments()
    mean = 100 * metrics["test_accuracy"]
    std = 100 * metrics["test_std"]
    close([low[0], high[0]], [mean - std, mean + std])
