"""Semantic segmentation: each scene with its labels, its prediction and the confidence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from scipy import ndimage

from .canvas import UNSIGNED, legible, plain

_PANEL_INCHES = 4.0
_MOST_NAMES = 60  # In the legend.
_LEGEND_COLUMNS = 5
_WIDE = 2.2  # Above this ratio of width to height, the panels are stacked vertically.
_CROWDED = 0.15  # The largest fraction of a scene that dilated labels may cover.
_OPACITY = 0.55  # Of the prediction over the scene.
_OUT_OF_RANGE = (0.0, 0.75, 1.0, 1.0)  # A blue that the confidence's colour map does not have.
_HYPERSPECTRAL = 16  # The number of bands from which a scene counts as hyperspectral.


class View(NamedTuple):
    """A downsampled copy of one scene.

    `labels` and `predictions` are `[h, w]`: class indices with −1 for none, or regression values
    with NaN. `confidence` is 0 where the bands are out of range.
    """

    bands: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    confidence: np.ndarray | None = None
    name: str = ""


def _is_stacked(views: Sequence[View]) -> bool:
    height, width = views[0].labels.shape
    return len(views) == 1 and width > _WIDE * height


def _aspects(views: Sequence[View]) -> list[float]:
    return [view.labels.shape[0] / view.labels.shape[1] for view in views]


def _row_heights(views: Sequence[View]) -> list[float]:
    return [float(np.clip(_PANEL_INCHES * aspect, 1.0, 6.0)) for aspect in _aspects(views)]


def figure_size(views: Sequence[View], num_names: int) -> tuple[float, float]:
    aspect = min(_aspects(views))
    legend_rows = math.ceil(min(num_names, _MOST_NAMES + 1) / _LEGEND_COLUMNS)
    legend = 0.25 * legend_rows + 0.4
    if _is_stacked(views):
        return 10.0, 3 * (min(9.2 * aspect, 3.5) + 0.4) + 0.4 + legend
    width = max(3 * min(_PANEL_INCHES, 6.0 / aspect) + 1.0, 10.0)
    return width, sum(_row_heights(views)) + 0.35 * len(views) + 0.3 + legend


def scene_and_map(
    fig: FigureBase,
    views: Sequence[View],
    names: Sequence[str],
    colours: Sequence[Sequence[int]] | None,
    title: str,
) -> None:
    """Three panels for each scene. Without `colours`, the task is regression."""
    bare: dict[str, list[float]] = {"xticks": [], "yticks": []}
    if _is_stacked(views):
        rows = fig.subplots(3, 1, squeeze=False, subplot_kw=bare).T
    else:
        heights = _row_heights(views)
        rows = fig.subplots(len(views), 3, squeeze=False, subplot_kw=bare, height_ratios=heights)
    if colours is None:
        values = np.concatenate([np.append(view.labels, view.predictions) for view in views])
        scale = _colour_bar(fig, list(rows.flat), values, names[0])
    else:
        opaque = [[*colour, 255] for colour in colours]
        palette = np.array([*opaque, [0, 0, 0, 0]]) / 255  # The index −1 is transparent.
        _legend(fig, names, palette)

    def to_rgba(values: np.ndarray) -> np.ndarray:
        if colours is None:
            return scale.to_rgba(np.ma.masked_invalid(values))
        return palette[values]

    for (first, second, third), view in zip(rows, views, strict=True):
        image, caption = _composite(view.bands)
        predictions = to_rgba(view.predictions)
        _show(first, _with_labels(image, to_rgba(view.labels)), f"{caption}, with its labels")
        _show(second, _overlay(image, predictions), "Prediction overlaid on the scene")
        if view.confidence is None:
            _show(third, predictions, "Prediction")
        else:
            _show_confidence(third, view.confidence, len(names))
        if view.name:
            first.set_ylabel(legible(view.name), **plain())
    fig.suptitle(legible(title, 110), fontsize=12, **plain())


def _show(ax: Axes, image: np.ndarray, title: str) -> None:
    # uint8 is drawn faster than floats. Interpolation would make colours that no class has.
    ax.imshow(np.rint(255 * image).astype(np.uint8), interpolation="nearest")
    ax.set_title(title, fontsize=10, y=1)  # A fixed y saves the layout a search for it.
    ax.spines[:].set(color="0.6", linewidth=0.6)


def _show_confidence(ax: Axes, confidence: np.ndarray, num_classes: int) -> None:
    scale = ScalarMappable(Normalize(1 / max(num_classes, 2), 1), colormaps["magma"])
    image = scale.to_rgba(np.ma.masked_invalid(confidence))
    is_out_of_range = confidence == 0
    image[is_out_of_range] = _OUT_OF_RANGE
    title = "Confidence"
    if is_out_of_range.any():
        title += " (blue: input out of range)"
    _show(ax, image, title)
    bar = ax.figure.colorbar(scale, cax=ax.inset_axes((1.02, 0, 0.03, 1)))
    bar.ax.tick_params(labelsize=8)


def _overlay(image: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The scene is turned grey, so that its own colours are not mistaken for classes."""
    grey = image[..., :3].mean(axis=2, keepdims=True)
    return np.dstack([_OPACITY * colours[..., :3] + (1 - _OPACITY) * grey, colours[..., 3]])


def _with_labels(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw RGBA labels: sparse ones dilated, with a white outline, dense ones on a faded scene."""
    is_unlabelled = labels[..., 3] == 0
    if is_unlabelled.all():
        return image
    unit = max(max(is_unlabelled.shape) / 300, 1)  # About two pixels of the figure.
    has_few = (~is_unlabelled).sum() < max(is_unlabelled.shape)
    radius = 2.5 * unit if has_few else unit
    distances, nearest = ndimage.distance_transform_edt(is_unlabelled, return_indices=True)
    shown = image.copy()
    is_covered = distances <= radius
    if is_covered.mean() > _CROWDED:
        shown[..., :3] = 0.6 + 0.35 * image[..., :3]
        return np.where(is_unlabelled[..., None], shown, labels)
    shown[distances <= radius + 1.5 * unit] = 1
    shown[is_covered] = labels[nearest[0][is_covered], nearest[1][is_covered]]
    return shown


def _composite(bands: np.ndarray) -> tuple[np.ndarray, str]:
    """An RGBA composite of the bands, and its caption."""
    count = bands.shape[2]
    is_valid = ~np.isnan(bands).any(axis=2)
    values = bands[is_valid] if is_valid.any() else np.zeros((1, count))
    if count == 3 and _is_8_bit(values):
        shown = bands / 255
        caption = "Scene"
    else:
        chosen, caption = _display_bands(values)
        low, high = np.percentile(values[:, chosen], (2, 98), axis=0)  # A contrast stretch.
        shown = (bands[..., chosen] - low) / np.where(high > low, high - low, 1)
    return np.dstack([np.nan_to_num(shown).clip(0, 1), is_valid]), caption


def _is_8_bit(values: np.ndarray) -> bool:
    return values.min() >= 0 and 1 < values.max() <= 255 and not (values % 1).any()


def _display_bands(values: np.ndarray) -> tuple[list[int], str]:
    """The bands of `[pixels, bands]` values to show as red, green and blue, and a caption."""
    count = values.shape[1]
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    if len(varying) < 3:
        band = varying[0] if len(varying) else 0
        return [band] * 3, f"Scene: band {band + 1}"
    # With bands in the order of their wavelengths, the last two cases show infrared as red.
    if count == 3:
        chosen = varying
    elif 3 < len(varying) < _HYPERSPECTRAL:
        chosen = varying[[3, 2, 1]]
    else:
        chosen = varying[(len(varying) * np.array([0.75, 0.45, 0.15])).astype(int)]
    if count >= _HYPERSPECTRAL:  # The view may hold only some bands, so numbers would mislead.
        return list(chosen), "Scene in false colour"
    red, green, blue = chosen + 1
    return list(chosen), f"Scene: bands {red}, {green} and {blue} as RGB"


def _colour_bar(
    fig: FigureBase, axes: Sequence[Axes], values: np.ndarray, name: str
) -> ScalarMappable:
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, (0.5, 99.5)) if len(known) else (0, 1)
    scale = ScalarMappable(Normalize(low, high), colormaps[UNSIGNED])
    is_clipped = ((known < low) | (known > high)).any()
    extend = "both" if is_clipped else "neither"
    bar = fig.colorbar(scale, ax=axes, location="bottom", shrink=0.4, aspect=35, extend=extend)
    bar.set_label(legible(name, 60), **plain())
    return scale


def _legend(fig: FigureBase, names: Sequence[str], palette: np.ndarray) -> None:
    texts = [legible(name) for name in names[:_MOST_NAMES]]
    handles = [
        Patch(facecolor=colour, edgecolor="0.3", linewidth=0.5) for colour in palette[: len(texts)]
    ]
    if len(names) > _MOST_NAMES:
        texts.append(f"and {len(names) - _MOST_NAMES:,} more")
        handles.append(Patch(visible=False))
    rows = math.ceil(len(texts) / _LEGEND_COLUMNS)
    options = {"ncols": math.ceil(len(texts) / rows), "frameon": False, "fontsize": 9}
    legend = fig.legend(handles, ["name"] * len(texts), loc="outside lower center", **options)
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set(text=text, **plain())
