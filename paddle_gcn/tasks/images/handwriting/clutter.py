"""Remove the marks that are no handwriting: ruled lines, boxes, and things at the edge."""

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image
from skimage.transform import hough_line, hough_line_peaks

from .ink import stroke_width

TOUCHING = np.ones((3, 3))
_TILTS = np.radians(np.arange(-12, 12.01, 0.2))

Band = tuple[np.ndarray, np.ndarray]  # The rows and columns of the pixels along a line.


def without_rules(ink: np.ndarray, noise: float) -> np.ndarray:
    """Remove thin straight lines across the picture, and mend the strokes that they crossed."""
    rules = np.zeros_like(ink)
    upright, level = _upright_rules(ink, noise), _upright_rules(ink.T, noise)
    bands = [_band(ink, columns) for columns in upright]
    widths = [_add_rule(rules, ink, band, noise) for band in bands]
    crosswise = [_band(ink.T, columns) for columns in level]
    heights = [_add_rule(rules.T, ink.T, band, noise) for band in crosswise]
    rest = np.where((rules > 0) & (ink < 1.1 * rules + noise), 0, ink)
    mended = rest.copy()
    for band, width in zip(bands, widths, strict=True):
        mended[band] = np.maximum(mended[band], np.minimum(ink[band], _bridged(rest[band], width)))
    for band, width in zip(crosswise, heights, strict=True):
        mended.T[band] = np.maximum(
            mended.T[band], np.minimum(ink.T[band], _bridged(rest.T[band], width))
        )
    return mended


def _upright_rules(ink: np.ndarray, noise: float) -> list[np.ndarray]:
    """For each line from the top to the bottom, its column in each row."""
    (height, width), rows = ink.shape, np.arange(len(ink))
    if min(height, width) < 24:
        return []
    step = 1 + height // 200
    widened = ndimage.maximum_filter1d(ink[::step], 3, axis=1)
    is_ink = np.zeros(ink.shape, bool)
    is_ink[::step] = widened > 0.7 * noise
    votes, tilts, distances = hough_line(is_ink, _TILTS)
    if votes.max() < 0.6 * len(widened):
        return []
    votes = ndimage.uniform_filter1d(votes.astype(float), 3, axis=0)
    peaks = hough_line_peaks(votes, tilts, distances, 4, len(tilts), 0.55 * len(widened))[1:]
    found = []
    for tilt, distance in zip(*peaks, strict=True):
        columns = (distance - rows * np.sin(tilt)) / np.cos(tilt)
        if (centred := _centred(ink, columns, noise)) is not None:
            found.append(centred)
    # A few such lines may be a digit's own, unless they reach both edges.
    is_ruled = len(found) > 3 and np.ptp([columns[0] for columns, _ in found]) > 0.5 * width
    return [
        columns for columns, share in found if share > 0.96 or (is_ruled and height > 0.4 * width)
    ]


def _band(ink: np.ndarray, columns: np.ndarray) -> Band:
    reach = max(4, min(ink.shape) // 40)
    places = np.rint(columns).astype(int)[:, None] + np.arange(-reach, reach + 1)
    return np.arange(len(ink))[:, None], places.clip(0, ink.shape[1] - 1)


def _centred(ink: np.ndarray, columns: np.ndarray, noise: float) -> tuple[np.ndarray, float] | None:
    """The line and the share of the height that it covers, if it is thin and unbroken."""
    band = ink[_band(ink, columns)]
    profile = np.median(band, axis=0)
    if profile.max() < 0.5 * noise or (profile > 0.5 * profile.max()).mean() > 0.6:
        return None
    is_there = band.max(axis=1) > 0.4 * profile.max()
    gaps = np.count_nonzero(
        np.diff(ndimage.binary_opening(~is_there, np.ones(max(3, len(ink) // 100))))
    )
    if gaps > 4:  # A row of digits, and no line.
        return None
    return columns + profile.argmax() - len(profile) // 2, float(is_there.mean())


def _add_rule(rules: np.ndarray, ink: np.ndarray, band: Band, noise: float) -> int:
    """Add a line's usual darkness to `rules`, and return its width."""
    values, step = ink[band], 1 + len(ink) // 120
    usual = ndimage.median_filter(values[::step], (len(ink) // step // 2 | 1, 1), mode="reflect")
    usual = ndimage.maximum_filter1d(np.repeat(usual, step, axis=0)[: len(ink)], 3, axis=1)
    is_on = usual > max(0.5 * noise, 0.15 * usual.max())
    rules[band] = 1 - (1 - rules[band]) * (1 - is_on * usual.max(axis=1, keepdims=True).clip(0, 1))
    return int(np.median(is_on.sum(axis=1))) + 1


def _bridged(rest: np.ndarray, width: int) -> np.ndarray:
    """Where a stroke crossed a line, since there is ink on both sides, straight or at a slant."""
    strokes, size = np.eye(width + 2, dtype=bool), (1, width + 2)
    closings = [ndimage.grey_closing(rest, size, mode="constant")]
    closings += [
        ndimage.grey_closing(rest, footprint=each, mode="constant")
        for each in (strokes, strokes[::-1])
    ]
    return np.max(closings, axis=0)


def without_edge_objects(ink: np.ndarray, noise: float) -> np.ndarray:
    """Remove what lies along the picture's edge or is solid there, such as a shadow or a finger."""
    parts, _ = ndimage.label(ink > noise, TOUCHING)
    rim = np.r_[parts[0], parts[-1], parts[:, 0], parts[:, -1]]
    boxes, dropped = ndimage.find_objects(parts), []
    for number in np.unique(rim[rim > 0]):
        box = boxes[number - 1]
        mask = (parts[box] == number) & (ink[box] > 0.3 * ink[box][parts[box] == number].max())
        is_central = all(
            s.start < 0.6 * n and s.stop > 0.4 * n for s, n in zip(box, ink.shape, strict=True)
        )
        is_along = (rim == number).sum() > 0.5 * max(mask.shape)
        if not is_central and (is_along or is_blot(mask)):
            dropped.append(number)
    return np.where(np.isin(parts, dropped), 0, ink)


def is_blot(mask: np.ndarray) -> bool:
    """Whether a mark is about as thick as it is long."""
    thickness = 2 * ndimage.distance_transform_edt(np.pad(mask, 1)).max() - 1
    return bool(max(mask.shape) < 2.2 * thickness)


def without_boxes(strokes: np.ndarray) -> np.ndarray:
    """Remove the frames that are drawn or printed around digits, from a mask of the strokes."""
    parts, _ = ndimage.label(strokes, TOUCHING)
    strokes = strokes.copy()
    for number, box in enumerate(ndimage.find_objects(parts), start=1):
        frame = parts[box] == number
        if min(frame.shape) < 16 or frame.mean() > 0.45:
            continue
        stroke = stroke_width(frame)
        if stroke > 0.1 * min(frame.shape):
            continue
        hull = convex_hull_image(frame) if _may_be_frame(frame, strokes[box]) else None
        if hull is None:
            continue
        margin = 2 * round(1.3 * stroke + 0.02 * min(frame.shape) + 1) + 1
        inner = ndimage.minimum_filter(hull, margin, mode="constant")
        if _height(strokes[box] & ~frame & inner) > 0.25 * min(frame.shape):  # Free inside it.
            strokes[box] &= ~frame | _inside_cells(frame, stroke)
        elif (
            hull.mean() > 0.88
            and _height(frame & inner) > 0.3 * len(frame)
            and _is_closed(frame, hull)
        ):
            strokes[box] &= ~frame | inner
    return strokes


def _may_be_frame(frame: np.ndarray, strokes: np.ndarray) -> bool:
    is_all_round = min(frame.any(axis=0).mean(), frame.any(axis=1).mean()) > 0.9
    height, width = frame.shape
    middle = (strokes & ~frame)[height // 5 : -height // 5, width // 5 : -width // 5]
    return bool(is_all_round and (middle.any() or ndimage.binary_fill_holes(frame).mean() > 0.8))


def _is_closed(frame: np.ndarray, hull: np.ndarray) -> bool:
    return bool(ndimage.binary_fill_holes(frame).sum() > 0.9 * hull.sum())


def _inside_cells(frame: np.ndarray, stroke: float) -> np.ndarray:
    """What reaches into the cells of a frame, as a digit that touches it does."""
    cells, _ = ndimage.label(ndimage.binary_fill_holes(frame) & ~frame)
    inside = np.zeros_like(frame)
    for number, box in enumerate(ndimage.find_objects(cells), start=1):
        cell = cells[box] == number
        if min(cell.shape) > 4 * stroke:
            hull = convex_hull_image(cell)
            inside[box] |= ndimage.minimum_filter(hull, 2 * round(stroke) + 1, mode="constant")
    return inside


def _height(mask: np.ndarray) -> int:
    """Of the tallest connected mark."""
    boxes = ndimage.find_objects(ndimage.label(mask, TOUCHING)[0])
    return max((rows.stop - rows.start for rows, _ in boxes), default=0)
