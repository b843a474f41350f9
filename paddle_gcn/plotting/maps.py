"""Scenes with their labels, their maps and where those are unsure, side by side."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from scipy import ndimage

from .canvas import UNSIGNED, legible, plain

_PANEL_INCHES, _MOST_NAMES, _LEGEND_COLUMNS = 4.0, 60, 5
_WIDE = 2.2  # Panels that are so much wider than high go one above another.
_CROWDED = 0.15  # The most of a scene that thickened labels may cover.
_OPACITY = 0.55  # Of the map over the scene.
_OUTSIDE = (0.0, 0.75, 1.0, 1.0)  # A colour that the scale of the confidence lacks.


class View(NamedTuple):
    """A small copy of one scene.

    `labels` and `answers` are `[h, w]` classes with −1, or floats with NaN. `confidence` is 0 where
    the bands are out of range.
    """

    bands: np.ndarray
    labels: np.ndarray
    answers: np.ndarray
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
    legend = 0.25 * -(-min(num_names, _MOST_NAMES + 1) // _LEGEND_COLUMNS) + 0.4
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
    """Three panels for each scene. Without `colours`, the maps hold numbers."""
    bare: dict[str, list[float]] = {"xticks": [], "yticks": []}
    if _is_stacked(views):
        rows = fig.subplots(3, 1, squeeze=False, subplot_kw=bare).T
    else:
        heights = _row_heights(views)
        rows = fig.subplots(len(views), 3, squeeze=False, subplot_kw=bare, height_ratios=heights)
    if colours is None:
        values = np.concatenate([np.append(view.labels, view.answers) for view in views])
        scale = _colour_bar(fig, list(rows.flat), values, names[0])
    else:
        table = np.array([*([*colour, 255] for colour in colours), [0] * 4]) / 255
        _legend(fig, names, table)

    def painted(values: np.ndarray) -> np.ndarray:
        return scale.to_rgba(np.ma.masked_invalid(values)) if colours is None else table[values]

    for (first, second, third), view in zip(rows, views, strict=True):
        picture, caption = _composite(view.bands)
        answers = painted(view.answers)
        _show(first, _with_labels(picture, painted(view.labels)), f"{caption}, with its labels")
        _show(second, _over(picture, answers), "Map over the scene")
        if view.confidence is None:
            _show(third, answers, "Map")
        else:
            _show_confidence(third, view.confidence, len(names))
        if view.name:
            first.set_ylabel(legible(view.name), **plain())
    fig.suptitle(legible(title, 110), fontsize=12, **plain())


def _show(ax: Axes, image: np.ndarray, title: str) -> None:
    # Bytes are drawn faster than floats. Blends of two colours would be no classes.
    ax.imshow(np.rint(255 * image).astype(np.uint8), interpolation="nearest")
    ax.set_title(title, fontsize=10, y=1)  # With its place given, no layout pass searches for it.
    ax.spines[:].set(color="0.6", linewidth=0.6)


def _show_confidence(ax: Axes, confidence: np.ndarray, num_classes: int) -> None:
    scale = ScalarMappable(Normalize(1 / max(num_classes, 2), 1), colormaps["magma"])
    image = scale.to_rgba(np.ma.masked_invalid(confidence))
    is_outside = confidence == 0
    image[is_outside] = _OUTSIDE
    title = "Confidence: dark is unsure"
    _show(ax, image, f"{title}, blue out of range" if is_outside.any() else title)
    bar = ax.figure.colorbar(scale, cax=ax.inset_axes((1.02, 0, 0.03, 1)))
    bar.ax.tick_params(labelsize=8)


def _over(picture: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The scene is grey, so that its own colours are not taken for classes."""
    grey = picture[..., :3].mean(axis=2, keepdims=True)
    return np.dstack([_OPACITY * colours[..., :3] + (1 - _OPACITY) * grey, colours[..., 3]])


def _with_labels(picture: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Sparse labels are drawn thicker, with a white rim. Crowded ones lie on a pale scene."""
    is_blank = marks[..., 3] == 0
    if is_blank.all():
        return picture
    unit = max(max(is_blank.shape) / 300, 1)  # About two dots of the figure.
    is_few = (~is_blank).sum() < max(is_blank.shape)
    reach = unit * (2.5 if is_few else 1)
    distances, nearest = ndimage.distance_transform_edt(is_blank, return_indices=True)
    shown = picture.copy()
    is_marked = distances <= reach
    if is_marked.mean() > _CROWDED:
        shown[..., :3] = 0.6 + 0.35 * picture[..., :3]
        return np.where(is_blank[..., None], shown, marks)
    shown[distances <= reach + 1.5 * unit] = 1
    shown[is_marked] = marks[nearest[0][is_marked], nearest[1][is_marked]]
    return shown


def _composite(bands: np.ndarray) -> tuple[np.ndarray, str]:
    """An RGBA picture, and what it shows."""
    count, is_valid = bands.shape[2], ~np.isnan(bands).any(axis=2)
    values = bands[is_valid] if is_valid.any() else np.zeros((1, count))
    if count == 3 and values.min() >= 0 and 1 < values.max() <= 255 and not (values % 1).any():
        shown, caption = bands / 255, "Scene"
    else:
        varied = np.flatnonzero(np.ptp(values, axis=0) > 0)
        if len(varied) < 3:
            chosen = [varied[0] if len(varied) else 0] * 3
            caption = f"Scene: band {chosen[0] + 1}"
        else:  # With bands in the order of their wavelengths, this puts infrared in red.
            places = [0, 1, 2] if count == 3 else [3, 2, 1] if 3 < len(varied) < 16 else None
            chosen = list(
                varied[places or (len(varied) * np.array([0.75, 0.45, 0.15])).astype(int)]
            )
            caption = "Scene: bands {}, {} and {} as RGB".format(*np.add(chosen, 1))
            if count >= 16:  # These may be only some of the scene's bands.
                caption = "Scene in false colour"
        low, high = np.percentile(values[:, chosen], (2, 98), axis=0)
        shown = (bands[..., chosen] - low) / np.where(high > low, high - low, 1)
    return np.dstack([np.nan_to_num(shown).clip(0, 1), is_valid]), caption


def _colour_bar(fig: FigureBase, axes: Sequence[Axes], values: np.ndarray, name: str) -> Any:
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, (0.5, 99.5)) if len(known) else (0, 1)
    scale = ScalarMappable(Normalize(low, high), colormaps[UNSIGNED])
    extend = "both" if len(known) and (known.min() < low or known.max() > high) else "neither"
    bar = fig.colorbar(scale, ax=axes, location="bottom", shrink=0.4, aspect=35, extend=extend)
    bar.set_label(legible(name, 60), **plain())
    return scale


def _legend(fig: FigureBase, names: Sequence[str], table: np.ndarray) -> None:
    texts = [legible(name) for name in names[:_MOST_NAMES]]
    handles = [Patch(facecolor=table[k], edgecolor="0.3", linewidth=0.5) for k in range(len(texts))]
    if len(names) > _MOST_NAMES:
        texts.append(f"and {len(names) - _MOST_NAMES:,} more")
        handles.append(Patch(visible=False))
    rows = -(-len(texts) // _LEGEND_COLUMNS)
    options = {"ncols": -(-len(texts) // rows), "frameon": False, "fontsize": 9}
    legend = fig.legend(handles, ["name"] * len(texts), loc="outside lower center", **options)
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set(text=text, **plain())
