"""What all figures share: default axes, colours, users' text and rows of small images."""

import functools
import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SIGNED = "RdBu_r"  # The diverging colour map.
UNSIGNED = "viridis"  # The sequential one.

_CHINESE_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "PingFang SC", "Hiragino Sans GB",
    "Microsoft YaHei", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Arial Unicode MS",
)  # fmt: skip
_LONGEST_LABEL = 28


def figure_or_new(fig: FigureBase | None, width: float, height: float) -> FigureBase:
    if fig is not None:
        return fig
    from matplotlib import pyplot  # Only here, because importing it chooses a backend.

    return pyplot.figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None, width: float = 5.5, height: float = 3.8) -> Axes:
    if ax is not None:
        return ax
    return figure_or_new(None, width, height).subplots()


def render_png(draw: Callable[[Figure], object], width: float, height: float) -> bytes:
    figure = Figure(figsize=(width, height), layout="constrained")
    draw(figure)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return content.getvalue()


def style(index: int) -> dict[str, Any]:
    """A colour, with a new dash pattern each time that the palette runs out."""
    turn, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[turn % 4]}


@functools.cache
def _fonts() -> tuple[list[str], frozenset[int]]:
    """The font families to use, and the code points that they can draw."""
    installed = set(font_manager.get_font_names())
    chinese = [name for name in _CHINESE_FONTS if name in installed]
    names = ["DejaVu Sans", *chinese[:1]]
    charmaps = (font_manager.get_font(font_manager.findfont(name)).get_charmap() for name in names)
    return names, frozenset().union(*charmaps)


def plain() -> dict[str, Any]:
    """Properties for users' text: `$` starts no maths, and Chinese gets a font if one has it."""
    families, _ = _fonts()
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def legible(name: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, cut to `longest` characters. One that no font has is shown as its escape."""
    text = str(name)
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    _, drawable = _fonts()
    return "".join(c if ord(c) in drawable else ascii(c)[1:-1] for c in text)


def add_legend(
    ax: Axes, handles: Sequence[Artist], names: Sequence[object], **options: Any
) -> None:
    # The names are set afterwards, since Matplotlib may drop a label that starts with "_".
    legend = ax.legend(handles, ["name"] * len(names), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=legible(name), **plain())


def write_values(ax: Axes, values: np.ndarray, limit: float, fontsize: int) -> None:
    """Write each value in its cell of a heatmap whose colours span −limit to limit."""
    for (y, x), value in np.ndenumerate(values):
        is_dark = abs(value) > 0.6 * limit
        colour = "w" if is_dark else "k"
        ax.text(x, y, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=fontsize)


def sparse_ticks(count: int, about: int) -> list[int]:
    """About `about` evenly spaced indices of `range(count)`, and the last one."""
    return [*range(0, count - 1, math.ceil(count / about)), count - 1]


def signed_scale(values: np.ndarray) -> dict[str, Any]:
    """A diverging colour scale, centred at zero."""
    limit = float(np.abs(values).max()) or 1.0
    return {"cmap": SIGNED, "vmin": -limit, "vmax": limit}


def natural_scale(values: np.ndarray) -> dict[str, Any]:
    """A diverging colour scale if any value is negative, or else a sequential one from zero."""
    if values.min() < 0:
        return signed_scale(values)
    return {"cmap": UNSIGNED, "vmin": 0, "vmax": float(values.max()) or 1.0}


def panels(fig: FigureBase, count: int, columns: int) -> list[Axes]:
    """`count` axes without ticks, in rows of at most `columns`."""
    grid = fig.add_gridspec(math.ceil(count / columns), min(count, columns))
    return [fig.add_subplot(grid[index], xticks=[], yticks=[]) for index in range(count)]


def image_panels(
    fig: FigureBase,
    images: np.ndarray,
    titles: Sequence[str],
    label: str,
    scale: dict[str, Any],
    columns: int = 8,
) -> list[Axes]:
    """Small images on one colour scale, with a colour bar."""
    axes = panels(fig, len(images), columns)
    for ax, image, title in zip(axes, images, titles, strict=True):
        shown = ax.imshow(image, interpolation="nearest", **scale)
        ax.set_title(title, fontsize=8, **plain())
    fig.colorbar(shown, ax=axes, label=label, shrink=0.8, aspect=12, pad=0.02)
    return axes


def show_image(ax: Axes, image: np.ndarray) -> None:
    """A greyscale or RGB `[H, W, C]` image, of uint8 or of floats in 0..1."""
    if image.dtype == np.uint8:
        image = image / 255
    if image.shape[-1] != 3:
        image = image[..., 0]
    ax.imshow(image, cmap="gray", vmin=0, vmax=1)
    ax.set(xticks=[], yticks=[])
