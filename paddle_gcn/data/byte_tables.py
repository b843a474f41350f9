"""A fast path for tables of pixels, whose numbers are whole and from 0 to 255.

pandas makes 64-bit columns of them, which takes twice as long as NumPy's reader needs for bytes.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np


def read_bytes(
    text: str, start: int, separator: str, width: int, numbers: Sequence[int], texts: Sequence[int]
) -> tuple[np.ndarray, dict[int, np.ndarray]] | None:
    """The `numbers` and `texts` columns from `start` on, or None if a line is not a plain row."""
    if text.find('"', start) >= 0:
        return None
    cells: dict[int, list[str]] = {column: [] for column in texts}
    splits_needed = max(texts, default=0) + 1

    def rows() -> Iterator[str]:
        for line in _lines(text, start):
            if line.count(separator) != width - 1:
                raise ValueError("a blank or ragged row")
            first_cells = line.split(separator, splits_needed)
            for column, found in cells.items():
                found.append(first_cells[column].strip())
            yield line

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # Older versions warn, and then cut 1.5 to 1.
            values = np.loadtxt(
                rows(), np.uint8, comments=None, delimiter=separator, usecols=numbers, ndmin=2
            )
    except (ValueError, Warning):
        return None
    return values, {column: np.array(found, object) for column, found in cells.items()}


def _lines(text: str, start: int) -> Iterator[str]:
    """Yield the lines one at a time, since a list of them would be another copy of the text."""
    last = len(text)
    while last > start and text[last - 1] in "\r\n":
        last -= 1
    while start < last:
        end = text.find("\n", start, last)
        if end < 0:
            end = last
        yield text[start:end]
        start = end + 1
