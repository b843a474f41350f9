"""Draw a run's figures from the files in its folder."""

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from .. import plotting
from ..data.image_data import to_signal
from ..layers.gin import GINLayer
from ..models.image import ImageClassifier
from ..plotting.activations import class_weights
from ..plotting.canvas import image_panels, legible, plain, render_png, show_picture, signed_scale
from .loading import load_model
from .run import METRICS, SAMPLES, Run

Figures = dict[str, tuple[Callable[[Any], Any], float, float]]  # How to draw, and how large.


def draw_run(run: Run, metrics: dict[str, Any]) -> list[str]:
    """Write the figures, and return their file names."""
    config, network = run.read_config(), load_model(run.folder)
    names = network.class_names
    samples = {} if config["task"] == "graphs" else run.read_arrays(SAMPLES)
    with run.reading(f"{METRICS} or {SAMPLES}"):
        figures: Figures = {"accuracy": (lambda fig: _history(metrics, fig), 9.5, 3.8)}
        if metrics["test_accuracy"] is not None:
            figures["confusion"] = lambda fig: _confusion(metrics, names, fig), 6.5, 5.5
        if config["task"] == "images":
            figures |= _image_figures(network, samples)
        if config["task"] == "nodes":
            figures |= _node_figures(metrics, names, samples)
        drawn = {f"{name}.png": render_png(*figure) for name, figure in figures.items()}
    for file, content in drawn.items():
        run.write(file, content)
    return list(drawn)


def _image_figures(network: ImageClassifier, samples: dict[str, np.ndarray]) -> Figures:
    images, labels, logits = (samples[key] for key in ("images", "labels", "logits"))
    names = network.class_names

    def mistakes(fig: Any) -> None:
        plotting.mistakes(images[1:], labels[1:], logits[1:], names, fig=fig)

    return {
        "filters": (lambda fig: _filters(network, images[0], names[labels[0]], fig), 11, 8),
        "mistakes": (mistakes, 11, 4),
    }


def _node_figures(
    metrics: dict[str, Any], names: list[str], samples: dict[str, np.ndarray]
) -> Figures:
    def embedding(fig: Any) -> None:
        plotting.embedding(samples["embedding"], samples["labels"], names, ax=fig.subplots())
        fig.suptitle("The nodes in the last hidden layer", fontsize=11)

    figures: Figures = {"embedding": (embedding, 6.5, 5)}
    if metrics["depths"]:
        figures["depth"] = lambda fig: plotting.oversmoothing(metrics["depths"], fig=fig), 9, 3.6
    return figures


def _confusion(metrics: dict[str, Any], names: list[str], fig: Any) -> None:
    plotting.confusion(metrics["confusion"], names, ax=fig.subplots())
    count = len(metrics.get("trials", ()))
    fig.suptitle(
        "Test data" + (f", summed over {count} trainings" if count > 1 else ""), fontsize=11
    )


def _history(metrics: dict[str, Any], fig: Any) -> None:
    left, right = fig.subplots(1, 2)
    plotting.accuracy(metrics["history"], ax=left)
    plotting.loss(metrics["history"], ax=right)
    title = f"{metrics['model']} on {legible(metrics['dataset'])}"
    if metrics["test_accuracy"] is not None:
        title += f": test accuracy {metrics['test_accuracy']:.2%}"
    if (count := len(metrics.get("trials", ()))) > 1:
        title += f" (mean of {count}; the curves are the stored one's)"
    fig.suptitle(title, **plain())


def _filters(network: ImageClassifier, image: np.ndarray, name: str, fig: Any) -> None:
    x = network.standardize(paddle.to_tensor(to_signal(image[None])))
    first, shape = network.features[0], (image.shape[0], image.shape[1])
    top, middle, bottom = fig.subfigures(3, 1, height_ratios=[3, 3, 1.7], hspace=0.06)
    if isinstance(first, GINLayer):  # Its filters are the feature maps below, so show their input.
        epsilon = np.asarray(first.epsilon).item()
        summed = (first.graph.adjacency @ x[0].numpy())[:, 0]
        own = (1 + epsilon) * x[0].numpy()[:, 0]
        maps = np.array([own, summed, own + summed]).reshape(3, *shape)
        titles = ["(1 + ε) x", "the neighbours' sum", "both: the MLP's input"]
        image_panels(top, maps, titles, "value (channel 0)", signed_scale(maps))
        top.suptitle(f"GIN's sum for the image below, with ε = {epsilon:.2f}", fontsize=11)
    else:
        plotting.filters(first, x, shape=shape, fig=top)

    left, right = middle.subfigures(1, 2, width_ratios=[1, 6])
    ax = left.subplots()
    show_picture(ax, image)
    ax.set_title(f"first test image:\n{legible(name)}", fontsize=9, **plain())
    plotting.feature_maps(first, x, shape=shape, fig=right)
    right.suptitle("The first layer's feature maps for that image", fontsize=11)

    weights, channel = _head_weights(network, x)
    class_weights(weights, network.class_names, bottom)
    title = "The head's weights for each class"
    if network.hidden is not None:
        title += f", through the hidden units that this image activates (channel {channel})"
    bottom.suptitle(title, fontsize=11)


def _head_weights(network: ImageClassifier, x: paddle.Tensor) -> tuple[np.ndarray, int]:
    """∂logit/∂feature as `[classes, H, W]`, for the channel where it is largest."""
    with paddle.no_grad():
        features = network.features(x)
    classes = min(10, network.output.num_filters)
    copies = features.tile([classes, 1, 1])
    copies.stop_gradient = False
    (slopes,) = paddle.grad(paddle.diagonal(network._head(copies)).sum(), copies)
    channel = int(np.abs(slopes.numpy()).sum(axis=(0, 1)).argmax())
    return slopes.numpy()[:, :, channel].reshape(classes, *network._feature_grid), channel
