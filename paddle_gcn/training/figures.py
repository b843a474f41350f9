"""Draw a run's figures from the files in its folder."""

from typing import Any

import numpy as np
import paddle

from .. import plotting
from ..data.image_data import as_signal
from ..models.image import ImageClassifier
from ..plotting.activations import class_weights
from ..plotting.canvas import legible, plain, render_png, show_picture
from .loading import load_model
from .run import METRICS, SAMPLES, Run


def draw_run(run: Run, metrics: dict[str, Any]) -> list[str]:
    """Write the figures, and return their file names."""
    config, network = run.read_config(), load_model(run.folder)
    names, samples = config["class_names"], run.read_arrays(SAMPLES)

    def confusion(fig: Any) -> None:
        plotting.confusion(metrics["confusion"], names, ax=fig.subplots())

    def filters(fig: Any) -> None:
        _filters(network, samples["images"][0], names[samples["labels"][0]], fig)

    def mistakes(fig: Any) -> None:
        shown = [samples[key][1:] for key in ("images", "labels", "logits")]
        plotting.mistakes(shown[0], shown[1], shown[2], names, fig=fig)

    with run.reading(f"{METRICS} or {SAMPLES}"):
        figures = {
            "accuracy.png": render_png(lambda fig: _history(metrics, fig), 9.5, 3.8),
            "confusion.png": render_png(confusion, 6.5, 5.5),
            "filters.png": render_png(filters, 11, 8),
            "mistakes.png": render_png(mistakes, 11, 4),
        }
    for file, content in figures.items():
        run.write(file, content)
    return list(figures)


def _history(metrics: dict[str, Any], fig: Any) -> None:
    left, right = fig.subplots(1, 2)
    plotting.accuracy(metrics["history"], ax=left)
    plotting.loss(metrics["history"], ax=right)
    title = f"{metrics['model']} on {legible(metrics['dataset'])}"
    fig.suptitle(f"{title}: test accuracy {metrics['test_accuracy']:.2%}", **plain())


def _filters(network: ImageClassifier, image: np.ndarray, name: str, fig: Any) -> None:
    x = network.standardize(paddle.to_tensor(as_signal(image[None])))
    first, shape = network.features[0], (image.shape[0], image.shape[1])
    top, middle, bottom = fig.subfigures(3, 1, height_ratios=[3, 3, 1.7], hspace=0.06)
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
