"""Find the marks on a page. A mark is a group of connected components that forms one digit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from math import floor
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .clutter import (
    EIGHT_CONNECTED,
    is_blob,
    without_boxes,
    without_edge_objects,
    without_ruled_lines,
)
from .ink import ink_of, tight_ink

_MOST_PIECES = 20_000


class Mark(NamedTuple):
    box: np.ndarray  # Top, left, bottom, right.
    ink: np.ndarray  # Inside the box, from 0 to about 1.

    @property
    def height(self) -> int:
        return len(self.ink)

    @property
    def size(self) -> int:
        return max(self.ink.shape)


def find_marks(grey: np.ndarray) -> list[Mark]:
    """The marks of a grey image, the largest first."""
    cropped_ink = tight_ink(grey)
    if cropped_ink is not None:
        return [joined(_pieces(cropped_ink, cropped_ink > 0.15, min_peak=0))]
    ink, noise = ink_of(grey)
    pieces = _strokes(without_ruled_lines(ink, noise), noise)
    height = len(grey)
    if not pieces or max(piece.size for piece in pieces) > 0.75 * height:
        # A thin digit in a tight crop may itself have been removed as a ruled line.
        with_lines = _strokes(ink, noise)
        if len(with_lines) == 1:
            (whole,) = with_lines
            fills_height = whole.height > 0.95 * height
            is_narrow = 0.6 * whole.ink.shape[1] < 0.95 * height
            if fills_height and is_narrow and _has_no_ruled_line(whole, ink, pieces):
                pieces = with_lines
    if not pieces:
        return []
    return _grouped(pieces, min(grey.shape))


def _has_no_ruled_line(whole: Mark, ink: np.ndarray, without_lines: list[Mark]) -> bool:
    """Whether a mark that fills the image's height is one digit, with no ruled line in it."""
    if without_lines:
        keeps_ink = sum(piece.ink.sum() for piece in without_lines) > 0.35 * whole.ink.sum()
        keeps_height = without_lines[0].height > 0.85 * whole.height
        return keeps_ink and keeps_height
    # All of it looked like a line, so it can only be a 1.
    _, left, _, right = whole.box
    is_thin = whole.ink.shape[1] < 0.3 * whole.height
    is_centred = abs((left + right) / ink.shape[1] - 1) < 0.3
    return is_thin and is_centred


def _strokes(ink: np.ndarray, noise: float) -> list[Mark]:
    """The connected pieces of ink that are dark enough, the largest first."""
    ink = without_edge_objects(ink, noise)
    if (ink > 1.3 * noise).sum() < 4:
        return []
    threshold = max(noise, 0.25 * _pen_darkness(ink, noise))
    strokes = without_boxes(ink > threshold)
    if not strokes.any():
        return []
    ink = ink * ndimage.binary_dilation(strokes, EIGHT_CONNECTED)
    pen = _pen_darkness(ink, noise)
    return _pieces(ink / pen, ink > max(noise, 0.2 * pen), min_peak=0.45)


def _pen_darkness(ink: np.ndarray, noise: float) -> float:
    """How dark the writing is. Long faint lines and small dark specks have little weight."""
    values = np.sort(ink[ink > noise])
    weights = np.cumsum(values.astype(float) ** 2)
    return float(values[np.searchsorted(weights, 0.75 * weights[-1])])


def _pieces(ink: np.ndarray, mask: np.ndarray, min_peak: float) -> list[Mark]:
    """The connected components of `mask` whose ink exceeds `min_peak`, the largest first."""
    components, count = ndimage.label(mask, EIGHT_CONNECTED)
    if count > _MOST_PIECES:
        raise ValueError(f"it has more than {_MOST_PIECES:,} separate marks")
    pieces = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(components), start=1):
        piece_ink = ink[rows, columns] * (components[rows, columns] == number)
        if piece_ink.max() > min_peak:
            pieces.append(
                Mark(np.array([rows.start, columns.start, rows.stop, columns.stop]), piece_ink)
            )
    return sorted(pieces, key=lambda piece: -piece.size)


def joined(marks: list[Mark]) -> Mark:
    boxes = np.array([mark.box for mark in marks])
    box = np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]
    ink = np.zeros(box[2:] - box[:2], np.float32)
    for mark in marks:
        top, left, bottom, right = mark.box - np.tile(box[:2], 2)
        ink[top:bottom, left:right] += mark.ink
    return Mark(box, ink)


def gaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The vertical and horizontal space between boxes, which is negative where they overlap."""
    return np.maximum(others[..., :2], box[:2]) - np.minimum(others[..., 2:], box[2:])


def speck_size(side: int) -> float:
    """The size below which a mark is noise, in an image with that shorter side."""
    return float(np.clip(side / 4, 5, 10))


def _grouped(pieces: list[Mark], side: int) -> list[Mark]:
    """Join the pieces of each digit, and drop the specks."""
    strokes = _without_specks(pieces, side)
    if not strokes:
        return []
    digit_height = _digit_height(strokes)
    is_page = sum(piece.height > 0.6 * digit_height for piece in strokes) > 3
    stroke_ids = set(map(id, strokes))

    groups: list[list[Mark]] = []
    boxes = np.zeros((len(pieces), 4), int)  # The bounding box of each group.
    # A spatial hash, so that a piece is compared only with the groups near it.
    groups_in_cell: dict[tuple[int, int], set[int]] = defaultdict(set)
    for piece in pieces:
        cells = _grid_cells(piece.box, digit_height, margin=0.25)
        nearby = sorted(set().union(*(groups_in_cell[cell] for cell in cells)))
        owner = _owner(piece, boxes[nearby], digit_height, is_page)
        if owner is None:
            if id(piece) not in stroke_ids:
                continue  # A speck may join a digit, but never starts one.
            index = len(groups)
            groups.append([piece])
            boxes[index] = piece.box
        else:
            index = nearby[owner]
            if piece.ink.sum() <= 0.02 * groups[index][0].ink.sum():
                continue
            groups[index].append(piece)
            boxes[index, :2] = np.minimum(boxes[index, :2], piece.box[:2])
            boxes[index, 2:] = np.maximum(boxes[index, 2:], piece.box[2:])
        for cell in _grid_cells(boxes[index], digit_height, margin=0):
            groups_in_cell[cell].add(index)

    marks = [joined(group) for group in groups]
    kept = [mark for mark in marks if _is_digit_sized(mark, digit_height)]
    return sorted(kept or marks[:1], key=lambda mark: -mark.size)


def _without_specks(pieces: list[Mark], side: int) -> list[Mark]:
    """Drop the pieces that are tiny, and the solid blobs that are smaller than the writing."""
    smallest = speck_size(side)
    large = [piece for piece in pieces if piece.size >= smallest]
    stroke_sizes = [piece.size for piece in large if not is_blob(piece.ink > 0.4)]
    largest_blob = side / 3
    if len(stroke_sizes) > 1:
        largest_blob = min(largest_blob, 0.6 * float(np.median(stroke_sizes)))
    return [piece for piece in large if piece.size > largest_blob or not is_blob(piece.ink > 0.4)]


def _digit_height(strokes: list[Mark]) -> float:
    """The typical height of a digit: the median of the heights, weighted by their squares."""
    heights = sorted(piece.height for piece in strokes)
    weights = np.cumsum(np.square(heights))
    median = heights[np.searchsorted(weights, weights[-1] / 2)]
    if len(strokes) < 3:  # So few may all be flat, such as the bar of a 5.
        return max(median, 0.4 * strokes[0].size)
    return median


def _is_digit_sized(mark: Mark, digit_height: float) -> bool:
    is_tall = mark.height > 0.45 * digit_height
    is_flat_but_wide = mark.height > 0.3 * digit_height and mark.size > 0.6 * digit_height
    return is_tall or is_flat_but_wide


def _grid_cells(box: np.ndarray, cell_size: float, margin: float) -> Iterator[tuple[int, int]]:
    """The cells of a square grid that a box overlaps. The margin is in cells."""
    top, left, bottom, right = (box / cell_size).tolist()
    rows = range(floor(top - margin), floor(bottom + margin) + 1)
    columns = range(floor(left - margin), floor(right + margin) + 1)
    return product(rows, columns)


def _owner(piece: Mark, boxes: np.ndarray, digit_height: float, is_page: bool) -> int | None:
    """The index of the box of the digit that a piece belongs to, or None.

    It is the nearest box that the piece lies above or below, or beside as a small fragment.
    """
    if not len(boxes):
        return None
    vertical_gap, horizontal_gap = gaps(piece.box, boxes).T
    distance = np.hypot(vertical_gap.clip(0), horizontal_gap.clip(0))
    heights, widths = (boxes[:, 2:] - boxes[:, :2]).T
    joined_height = heights + piece.height + vertical_gap

    is_stacked = -horizontal_gap > 0.5 * np.minimum(widths, piece.ink.shape[1])
    is_fragment = np.minimum(heights, piece.height) < 0.55 * digit_height
    adds_height = joined_height > 1.25 * np.maximum(heights, piece.height)
    is_continuation = adds_height & (horizontal_gap < 0.08 * digit_height)
    fits = joined_height <= 1.4 * np.maximum(digit_height, heights)
    if not is_page:  # With few digits, there is no next row to join by mistake.
        fits |= distance < 0.15 * digit_height
    may_own = (is_stacked | is_fragment | is_continuation) & fits & (distance < 0.25 * digit_height)
    if not may_own.any():
        return None
    return int(np.where(may_own, distance + 0.01 * horizontal_gap, np.inf).argmin())


def in_rows(marks: list[Mark]) -> list[list[Mark]]:
    """In reading order. A row may slope, so a mark joins the row whose last mark it overlaps."""
    rows: list[list[Mark]] = []
    last_boxes = np.zeros((len(marks), 4), int)  # The box of each row's last mark.
    for mark in sorted(marks, key=lambda mark: mark.box[1] + mark.box[3]):
        last = last_boxes[: len(rows)]
        overlaps = -gaps(mark.box, last)[:, 0] / np.minimum(mark.height, last[:, 2] - last[:, 0])
        if overlaps.max(initial=0) > 0.35:
            index = int(overlaps.argmax())
        else:
            index = len(rows)
            rows.append([])
        rows[index].append(mark)
        last_boxes[index] = mark.box
    return sorted(rows, key=lambda row: np.mean([mark.box[0] + mark.box[2] for mark in row]))
