"""Small digits on large pages are all found, or the page is refused."""

import numpy as np
import pytest
from pages import sheet

from paddle_gcn.tasks.images.handwriting import pages


@pytest.mark.parametrize(
    ("shape", "side", "pitch"),
    [
        pytest.param((4300, 4300), 28, None, marks=pytest.mark.slow),
        ((500, 4300), 28, 36),
        ((800, 4300), 28, 32),
        ((500, 4300), 28, 28),
        ((500, 9000), 28, 36),
        ((400, 400), 10, 20),
    ],
)
def test_every_small_digit_is_found_in_its_position(shape, side, pitch, digits):
    picture, centres = sheet(digits.test_images[:100, :, :, 0], shape, side=side, pitch=pitch)
    found = pages.find_digits(picture)
    assert [digit.row for digit in found] == list(np.arange(100) // 10)
    middles = np.reshape([digit.box for digit in found], (100, 2, 2)).mean(axis=1)
    assert np.abs(middles - centres).max() < side / 4


@pytest.mark.parametrize("pitch", [28, 40])
@pytest.mark.parametrize("most_pixels", [300_000, 800_000])
def test_a_page_past_the_limit_is_refused(pitch, most_pixels, digits, monkeypatch):
    monkeypatch.setattr(pages, "_MOST_PIXELS", most_pixels)
    picture, _ = sheet(digits.test_images[:100, :, :, 0], (600, 4300), side=20, pitch=pitch)
    with pytest.raises(ValueError, match="large enough.*4,300 × 600.*crop"):
        pages.find_digits(picture)
