"""Remove what is not handwriting: ruled lines, boxes, and objects at the edge of the image."""

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image
from skimage.transform import hough_line, hough_line_peaks

from .ink import stroke_width

EIGHT_CONNECTED = np.ones((3, 3))
_TILTS = np.radians(np.arange(-12, 12.01, 0.2))

Band = tuple[np.ndarray, np.ndarray]  # The rows and columns of the pixels along a line.


def without_ruled_lines(ink: np.ndarray, noise: float) -> np.ndarray:
    """Remove thin straight lines across the image, and repair the strokes that they crossed."""
    lines = np.zeros_like(ink)
    # Horizontal lines are the vertical lines of the transposed image.
    vertical = [_band(ink, columns) for columns in _vertical_lines(ink, noise)]
    horizontal = [_band(ink.T, columns) for columns in _vertical_lines(ink.T, noise)]
    vertical_widths = [_add_line(lines, ink, band, noise) for band in vertical]
    horizontal_widths = [_add_line(lines.T, ink.T, band, noise) for band in horizontal]

    is_line = (lines > 0) & (ink < 1.1 * lines + noise)
    rest = np.where(is_line, 0, ink)
    repaired = rest.copy()
    for band, width in zip(vertical, vertical_widths, strict=True):
        crossings = np.minimum(ink[band], _bridged(rest[band], width))
        repaired[band] = np.maximum(repaired[band], crossings)
    for band, width in zip(horizontal, horizontal_widths, strict=True):
        crossings = np.minimum(ink.T[band], _bridged(rest.T[band], width))
        repaired.T[band] = np.maximum(repaired.T[band], crossings)
    return repaired


def _vertical_lines(ink: np.ndarray, noise: float) -> list[np.ndarray]:
    """Find near-vertical lines by a Hough transform. Each is given as its column in every row."""
    height, width = ink.shape
    rows = np.arange(height)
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
    _, peak_tilts, peak_distances = hough_line_peaks(
        votes, tilts, distances, min_distance=4, min_angle=len(tilts), threshold=0.55 * len(widened)
    )
    found = []
    for tilt, distance in zip(peak_tilts, peak_distances, strict=True):
        columns = (distance - rows * np.sin(tilt)) / np.cos(tilt)
        centred = _centred(ink, columns, noise)
        if centred is not None:
            found.append(centred)
    # A few such lines may be strokes of digits. Keep them, unless they span the whole image.
    is_ruled = len(found) > 3 and np.ptp([columns[0] for columns, _ in found]) > 0.5 * width
    return [
        columns for columns, share in found if share > 0.96 or (is_ruled and height > 0.4 * width)
    ]


def _band(ink: np.ndarray, columns: np.ndarray) -> Band:
    """The indices of a narrow strip of pixels around a line."""
    reach = max(4, min(ink.shape) // 40)
    strip = np.rint(columns).astype(int)[:, None] + np.arange(-reach, reach + 1)
    return np.arange(len(ink))[:, None], strip.clip(0, ink.shape[1] - 1)


def _centred(ink: np.ndarray, columns: np.ndarray, noise: float) -> tuple[np.ndarray, float] | None:
    """The line moved onto its ink, and the share of rows it covers. None if thick or broken."""
    band = ink[_band(ink, columns)]
    profile = np.median(band, axis=0)
    if profile.max() < 0.5 * noise or (profile > 0.5 * profile.max()).mean() > 0.6:
        return None
    is_there = band.max(axis=1) > 0.4 * profile.max()
    is_gap = ndimage.binary_opening(~is_there, np.ones(max(3, len(ink) // 100)))
    if np.count_nonzero(np.diff(is_gap)) > 4:  # With so many gaps, it is a row of digits.
        return None
    return columns + profile.argmax() - len(profile) // 2, float(is_there.mean())


def _add_line(lines: np.ndarray, ink: np.ndarray, band: Band, noise: float) -> int:
    """Add a line's typical darkness to `lines`, and return its width."""
    step = 1 + len(ink) // 120
    window = (len(ink) // step // 2) | 1  # Half of the line's length, made odd.
    typical = ndimage.median_filter(ink[band][::step], (window, 1), mode="reflect")
    typical = ndimage.maximum_filter1d(np.repeat(typical, step, axis=0)[: len(ink)], 3, axis=1)
    is_on = typical > max(0.5 * noise, 0.15 * typical.max())
    darkness = np.where(is_on, typical.max(axis=1, keepdims=True).clip(0, 1), 0)
    lines[band] = 1 - (1 - lines[band]) * (1 - darkness)  # Crossing lines darken each other.
    return int(np.median(is_on.sum(axis=1))) + 1


def _bridged(rest: np.ndarray, width: int) -> np.ndarray:
    """Close the gap of a removed line where there is ink on both sides, straight or slanted."""
    diagonal = np.eye(width + 2, dtype=bool)
    closings = [ndimage.grey_closing(rest, (1, width + 2), mode="constant")]
    closings += [
        ndimage.grey_closing(rest, footprint=each, mode="constant")
        for each in (diagonal, diagonal[::-1])
    ]
    return np.max(closings, axis=0)


def without_edge_objects(ink: np.ndarray, noise: float) -> np.ndarray:
    """Remove what lies along the image's edge or is solid there, such as a shadow or a finger."""
    components, _ = ndimage.label(ink > noise, EIGHT_CONNECTED)
    border = np.r_[components[0], components[-1], components[:, 0], components[:, -1]]
    boxes = ndimage.find_objects(components)
    dropped = []
    for number in np.unique(border[border > 0]):
        box = boxes[number - 1]
        component = components[box] == number
        mask = component & (ink[box] > 0.3 * ink[box][component].max())
        is_central = all(
            span.start < 0.6 * size and span.stop > 0.4 * size
            for span, size in zip(box, ink.shape, strict=True)
        )
        is_along = (border == number).sum() > 0.5 * max(mask.shape)
        if not is_central and (is_along or is_blob(mask)):
            dropped.append(number)
    return np.where(np.isin(components, dropped), 0, ink)


def is_blob(mask: np.ndarray) -> bool:
    """Whether a mark is about as thick as it is long."""
    thickness = 2 * ndimage.distance_transform_edt(np.pad(mask, 1)).max() - 1
    return bool(max(mask.shape) < 2.2 * thickness)


def without_boxes(strokes: np.ndarray) -> np.ndarray:
    """Remove the frames that are drawn or printed around digits, from a mask of the strokes."""
    components, _ = ndimage.label(strokes, EIGHT_CONNECTED)
    strokes = strokes.copy()
    for number, box in enumerate(ndimage.find_objects(components), start=1):
        frame = components[box] == number
        if min(frame.shape) < 16 or frame.mean() > 0.45:
            continue
        stroke = stroke_width(frame)
        if stroke > 0.1 * min(frame.shape):
            continue
        if not _may_be_frame(frame, strokes[box]):
            continue
        hull = convex_hull_image(frame)
        margin = 2 * round(1.3 * stroke + 0.02 * min(frame.shape) + 1) + 1
        inner = ndimage.minimum_filter(hull, margin, mode="constant")
        holds_separate_digit = _height(strokes[box] & ~frame & inner) > 0.25 * min(frame.shape)
        if holds_separate_digit:
            strokes[box] &= ~frame | _inside_cells(frame, stroke)
        elif (
            hull.mean() > 0.88
            and _height(frame & inner) > 0.3 * len(frame)
            and _is_closed(frame, hull)
        ):
            # A closed rectangle, with a digit that touches it from inside.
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
    """The inside of a frame's cells. A digit that touches the frame keeps its ink there."""
    cells, _ = ndimage.label(ndimage.binary_fill_holes(frame) & ~frame)
    inside = np.zeros_like(frame)
    for number, box in enumerate(ndimage.find_objects(cells), start=1):
        cell = cells[box] == number
        if min(cell.shape) > 4 * stroke:
            hull = convex_hull_image(cell)
            inside[box] |= ndimage.minimum_filter(hull, 2 * round(stroke) + 1, mode="constant")
    return inside


def _height(mask: np.ndarray) -> int:
    """The height of the tallest connected component."""
    boxes = ndimage.find_objects(ndimage.label(mask, EIGHT_CONNECTED)[0])
    return max((rows.stop - rows.start for rows, _ in boxes), default=0)
