"""Find the separate marks on a page, each of which should be one digit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from math import floor
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .clutter import TOUCHING, is_blot, without_boxes, without_edge_objects, without_rules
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
    """The largest first."""
    if (ink := tight_ink(grey)) is not None:
        return [joined(_pieces(ink, ink > 0.15, 0))]
    found, noise = ink_of(grey)
    pieces = _strokes(without_rules(found, noise), noise)
    if not pieces or max(piece.size for piece in pieces) > 0.75 * len(grey):
        whole = _strokes(found, noise)  # A thin digit in a tight crop is itself such a line.
        is_one = (
            len(whole) == 1 and whole[0].height > 0.95 * len(grey) > 0.6 * whole[0].ink.shape[1]
        )
        pieces = whole if is_one and _is_plain(whole[0], found, pieces) else pieces
    return _grouped(pieces, min(grey.shape)) if pieces else []


def _is_plain(whole: Mark, ink: np.ndarray, without_lines: list[Mark]) -> bool:
    """Whether a mark that fills the picture's height is one digit, with no ruled line in it."""
    if without_lines:
        return (
            sum(piece.ink.sum() for piece in without_lines) > 0.35 * whole.ink.sum()
            and without_lines[0].height > 0.85 * whole.height
        )
    return (
        whole.ink.shape[1] < 0.3 * whole.height
        and abs((whole.box[1] + whole.box[3]) / ink.shape[1] - 1) < 0.3
    )


def _strokes(ink: np.ndarray, noise: float) -> list[Mark]:
    """The connected pieces of ink that are dark enough, the largest first."""
    ink = without_edge_objects(ink, noise)
    if (ink > 1.3 * noise).sum() < 4:
        return []
    floor = max(noise, 0.25 * _pen(ink, noise))
    strokes = without_boxes(ink > floor)
    if not strokes.any():
        return []
    ink = ink * ndimage.binary_dilation(strokes, TOUCHING)
    pen = _pen(ink, noise)
    return _pieces(ink / pen, ink > max(noise, 0.2 * pen), 0.45)


def _pen(ink: np.ndarray, noise: float) -> float:
    """How dark the writing is. Long faint lines and small dark specks have little say."""
    values = np.sort(ink[ink > noise])
    weights = np.cumsum(values.astype(float) ** 2)
    return float(values[np.searchsorted(weights, 0.75 * weights[-1])])


def _pieces(ink: np.ndarray, mask: np.ndarray, darkest: float) -> list[Mark]:
    parts, count = ndimage.label(mask, TOUCHING)
    if count > _MOST_PIECES:
        raise ValueError(f"it has more than {_MOST_PIECES:,} separate marks")
    pieces = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), start=1):
        own = ink[rows, columns] * (parts[rows, columns] == number)
        if own.max() > darkest:
            pieces.append(Mark(np.array([rows.start, columns.start, rows.stop, columns.stop]), own))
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
    """What is smaller than this is no digit, in a picture with that shorter side."""
    return float(np.clip(side / 4, 5, 10))


def _grouped(pieces: list[Mark], side: int) -> list[Mark]:
    """Join the pieces of each digit, and drop the specks."""
    smallest = speck_size(side)
    large = [piece for piece in pieces if piece.size >= smallest]
    drawn = [piece.size for piece in large if not is_blot(piece.ink > 0.4)]
    largest_blot = min(side / 3, 0.6 * np.median(drawn)) if len(drawn) > 1 else side / 3
    real = [piece for piece in large if piece.size > largest_blot or not is_blot(piece.ink > 0.4)]
    if not real:
        return []
    tall = sorted(real, key=lambda piece: piece.height)
    weights = np.cumsum([piece.height**2 for piece in tall])
    usual = max(
        tall[np.searchsorted(weights, weights[-1] / 2)].height, 0.4 * real[0].size * (len(real) < 3)
    )
    is_page = sum(piece.height > 0.6 * usual for piece in real) > 3
    groups: list[list[Mark]] = []
    boxes, is_real = np.zeros((len(pieces), 4), int), set(map(id, real))
    in_square: dict[tuple[int, int], set[int]] = defaultdict(set)  # So that few groups are asked.
    for piece in pieces:
        near = sorted(set().union(*(in_square[each] for each in _squares(piece.box, usual, 0.25))))
        owner = _owner(piece, boxes[near], usual, is_page) if near else None
        if owner is None and id(piece) in is_real:
            place, boxes[len(groups)] = len(groups), piece.box
            groups.append([piece])
        elif (
            owner is not None and piece.ink.sum() > 0.02 * groups[place := near[owner]][0].ink.sum()
        ):
            groups[place].append(piece)
            boxes[place] = np.r_[
                np.minimum(boxes[place], piece.box)[:2], np.maximum(boxes[place], piece.box)[2:]
            ]
        else:
            continue
        for each in _squares(boxes[place], usual, 0):
            in_square[each].add(place)
    marks = [joined(group) for group in groups]
    kept = [m for m in marks if m.height > 0.45 * usual or m.height > 0.3 * usual < m.size / 2]
    return sorted(kept or marks[:1], key=lambda mark: -mark.size)


def _squares(box: np.ndarray, side: float, margin: float) -> Iterator[tuple[int, int]]:
    """The squares of a lattice that a box meets, with a margin in sides."""
    top, left, bottom, right = (box / side).tolist()
    spans = (top, bottom), (left, right)
    rows, columns = (range(floor(low - margin), floor(high + margin) + 1) for low, high in spans)
    return product(rows, columns)


def _owner(piece: Mark, boxes: np.ndarray, usual: float, is_page: bool) -> int | None:
    """The digit that a piece is of: the nearest that it is above, below or small beside."""
    down, across = gaps(piece.box, boxes).T
    heights, widths = (boxes[:, 2:] - boxes[:, :2]).T
    union = heights + piece.height + down
    is_stacked = -across > 0.5 * np.minimum(widths, piece.ink.shape[1])
    is_small = (np.minimum(heights, piece.height) < 0.55 * usual) | (
        (union > 1.25 * np.maximum(heights, piece.height)) & (across < 0.08 * usual)
    )
    distance = np.hypot(down.clip(0), across.clip(0))
    fits = (union <= 1.4 * np.maximum(usual, heights)) | (not is_page and distance < 0.15 * usual)
    is_near = (is_stacked | is_small) & fits & (distance < 0.25 * usual)
    return (
        int(np.where(is_near, distance + 0.01 * across, np.inf).argmin()) if is_near.any() else None
    )


def in_rows(marks: list[Mark]) -> list[list[Mark]]:
    """In reading order. A row may rise or fall, so each mark follows the one before it."""
    rows: list[list[Mark]] = []
    ends = np.zeros((len(marks), 4), int)  # The box of each row's last mark.
    for mark in sorted(marks, key=lambda mark: mark.box[1] + mark.box[3]):
        last = ends[: len(rows)]
        overlaps = -gaps(mark.box, last)[:, 0] / np.minimum(mark.height, last[:, 2] - last[:, 0])
        place = int(overlaps.argmax()) if overlaps.max(initial=0) > 0.35 else len(rows)
        rows += [[]] * (place == len(rows))
        rows[place].append(mark)
        ends[place] = mark.box
    return sorted(rows, key=lambda row: np.mean([mark.box[0] + mark.box[2] for mark in row]))
