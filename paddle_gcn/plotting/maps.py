"""A scene, its labels and its map, side by side."""

from collections.abc import Sequence
from typing import Any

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
_FEWEST_SHOWN = 0.003  # Labels that cover less of a large scene are drawn thicker.


def _grid(shape: Sequence[int]) -> tuple[int, int]:
    return (3, 1) if shape[1] > _WIDE * shape[0] else (1, 3)


def figure_size(shape: Sequence[int], num_names: int) -> tuple[float, float]:
    ratio = shape[0] / shape[1]
    legend = 0.25 * -(-min(num_names, _MOST_NAMES + 1) // _LEGEND_COLUMNS) + 0.4
    if _grid(shape) == (3, 1):
        return 10.0, 3 * (min(9.8 * ratio, 3.5) + 0.4) + 0.4 + legend
    height = min(_PANEL_INCHES * ratio, 6.0)
    return max(3 * height / ratio + 0.3, 10.0), height + 0.75 + legend


def scene_and_map(
    fig: FigureBase,
    bands: np.ndarray,
    labels: np.ndarray,
    answers: np.ndarray,
    names: Sequence[str],
    colours: Sequence[Sequence[int]] | None,
    title: str,
) -> None:
    """`labels` and `answers` are `[h, w]` classes with −1, or without `colours` floats with NaN."""
    axes = fig.subplots(*_grid(bands.shape), subplot_kw={"xticks": [], "yticks": []})
    picture, caption = _composite(bands)
    if colours is None:
        scale = _colour_bar(fig, axes, np.append(labels, answers), names[0])
        marks, painted = (scale.to_rgba(np.ma.masked_invalid(v)) for v in (labels, answers))
    else:
        table = np.array([*([*colour, 255] for colour in colours), [0] * 4]) / 255
        marks, painted = table[labels], table[answers]
        _legend(fig, names, table)
    pale = picture.copy()
    pale[..., :3] = 0.55 + 0.35 * picture[..., :3].mean(axis=2, keepdims=True)
    marks, is_thick = _visible(marks)
    panels = {
        caption: picture,
        "Labels, drawn thicker" if is_thick else "Labels": np.where(
            marks[..., 3:] > 0, marks, pale
        ),
        "Map": painted,
    }
    for ax, (text, image) in zip(axes, panels.items(), strict=True):
        is_large = max(image.shape) > 500 and text == caption  # Blends would be no classes.
        ax.imshow(image, interpolation="antialiased" if is_large else "nearest")
        ax.set_title(text, fontsize=10)
        ax.spines[:].set(color="0.6", linewidth=0.6)
    fig.suptitle(legible(title, 110), fontsize=12, **plain())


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
        low, high = np.percentile(values[:, chosen], (2, 98), axis=0)
        shown = (bands[..., chosen] - low) / np.where(high > low, high - low, 1)
    return np.dstack([np.nan_to_num(shown).clip(0, 1), is_valid]), caption


def _visible(marks: np.ndarray) -> tuple[np.ndarray, bool]:
    is_blank, reach = marks[..., 3] == 0, max(marks.shape) // 300
    if not reach or is_blank.all() or 1 - is_blank.mean() > _FEWEST_SHOWN:
        return marks, False
    distances, nearest = ndimage.distance_transform_edt(is_blank, return_indices=True)
    return np.where(distances[..., None] <= reach, marks[tuple(nearest)], 0), True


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
