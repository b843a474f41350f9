"""Digits on real paper, alone and in rows."""

import itertools
import json

import numpy as np
import pytest
from helpers import refused
from pages import page
from PIL import Image, ImageDraw, ImageOps

import paddle_gcn as pg
from paddle_gcn.tasks.images.handwriting import marks
from paddle_gcn.tasks.images.handwriting.pages import find_digits


def alike(picture, digit):
    try:
        return np.corrcoef(pg.prepare_picture(picture).ravel(), digit.ravel())[0, 1] > 0.7
    except ValueError:
        return False


@pytest.mark.parametrize(
    "options",
    [{"paper": kind} for kind in ("ruled", "squared", "boxed")]
    + [{"shadow": True}, {"speck": True}],
    ids=str,
)
def test_clutter_is_removed(options, digits, rng):
    images = digits.test_images[:12, :, :, 0]
    good = sum(alike(page([image], rng, **options)[0], image) for image in images)
    assert good >= (10 if options.get("paper") == "squared" else 12)  # A line can hide a stroke.


@pytest.mark.parametrize("side", [16, 28, 120])
@pytest.mark.parametrize("invert", [False, True])
def test_a_digit_may_fill_its_image(side, invert, digits):
    good = 0
    for image in digits.test_images[:50, :, :, 0]:
        picture = Image.fromarray(image)
        picture = ImageOps.contain(
            picture.crop(picture.point(lambda v: v > 60).getbbox()), (side, side)
        )
        good += alike(ImageOps.invert(picture) if invert else picture, image)
    assert good >= 48


@pytest.mark.parametrize("thing", ["desk", "finger", "corner", "circle"])
def test_things_around_the_digit_are_removed(thing, digits, rng):
    for image in digits.test_images[:6, :, :, 0]:
        picture = page([image], rng, size=60)[0]
        draw = ImageDraw.Draw(picture)
        (width, height) = picture.size
        if thing == "desk":
            picture = ImageOps.expand(picture, (25, 12, 20, 30), 50)
        elif thing == "finger":
            draw.ellipse([-40, 20, 30, 55], 40)
        elif thing == "corner":
            draw.polygon([0, height - 45, 60, height, 0, height], 20)
        else:
            draw.ellipse(
                [width / 2 - 55, height / 2 - 55, width / 2 + 55, height / 2 + 55], None, 50, 3
            )
        assert alike(picture, image) and alike(ImageOps.invert(page([image], rng)[0]), image)


@pytest.mark.parametrize("kind", ["fading", "noisy", "ruled", "shadow", "speck"])
def test_a_page_without_a_digit_is_blank(kind, rng):
    grey = np.linspace(230, 170, 300) * np.ones((240, 1))
    if kind == "ruled":
        grey[20::40] *= 0.5
    if kind == "shadow":
        grey[np.add(*np.indices(grey.shape)) > 300] *= 0.5
    if kind == "speck":
        grey[100:105, 90:95] = 20
    with pytest.raises(ValueError, match="is blank"):
        pg.prepare_picture(np.uint8(grey + rng.normal(0, 5 * (kind != "fading"), grey.shape)))


def test_several_digits_or_text_are_no_single_digit(digits, rng):
    text = Image.new("L", (400, 300), 240)
    ImageDraw.Draw(text).text((20, 20), "Some words on a page\n" * 8, 20, font_size=24)
    rows = [
        page(digits.test_images[:n, :, :, 0], rng, rows=r)[0] for n, r in ((2, 1), (10, 1), (2, 2))
    ]
    for picture in (text, *rows):
        with pytest.raises(ValueError, match="not a single digit"):
            pg.prepare_picture(picture)


def test_rows_are_read_in_order_with_their_boxes(digit_run, digits, rng, cli):
    images = digits.test_images[:12, :, :, 0]
    picture, boxes = page(images, rng, rows=3, paper="ruled", shadow=True, size=60)
    picture.resize((9 * picture.width, 9 * picture.height)).save("page.jpg")
    (prediction,) = json.loads(
        cli("predict", digit_run, "page.jpg", "--digits", "--json", "--save-answers=out")[1]
    )
    pairs = zip(prediction["label"], pg.predict(digit_run, images), strict=True)
    agreements = [read == alone["label"] for read, alone in pairs if alone["confidence"] > 0.7]
    assert all(agreements) and len(agreements) > 8
    assert list(map(len, prediction["rows"])) == [4, 4, 4]
    assert np.abs(np.array([each["box"] for each in prediction["digits"]]) / 9 - boxes).max() < 6
    drawn = np.asarray(Image.open("out/page.png"), int)
    left, top, _, bottom = np.multiply(
        prediction["digits"][0]["box"], drawn.shape[1] / 9 / picture.width
    ).astype(int)
    assert np.ptp(drawn[(top + bottom) // 2, left + 1]) > 100  # The box is in colour.
    refused(cli("predict", digit_run, "page.jpg"), "not a single digit", "--digits")


def test_a_pale_pencil_gives_the_same_digit_as_a_pen(digits, rng):
    pen = page([digits.test_images[0, :, :, 0]], rng, size=60)[0].convert("L")
    pencil = pen.point(lambda value: 255 - (255 - value) // 3)
    assert 0.9 < pg.prepare_picture(pencil).sum() / pg.prepare_picture(pen).sum() < 1.1


def test_digits_of_close_rows_stay_apart(digits):
    sheet = np.full((220, 220), 255, np.uint8)
    tall = Image.fromarray(digits.test_images[0, :, :, 0])
    tall = 255 - np.asarray(tall.crop(tall.getbbox()).resize((40, 60)))
    for top, left in itertools.product((40, 110), (40, 130)):
        sheet[top : top + 60, left : left + 40] = tall
    assert [digit.row for digit in find_digits(sheet)] == [0, 0, 1, 1]


def test_a_zero_of_two_arcs_that_do_not_touch_is_one_digit():
    sheet = Image.new("L", (360, 160), 255)
    draw = ImageDraw.Draw(sheet)
    for left, arcs in ((40, [(0, 360)]), (150, [(140, 300), (320, 120)]), (260, [(0, 360)])):
        for start, end in arcs:
            draw.arc((left, 50, left + 44, 110), start, end, width=5)
    assert [digit.box[3] - digit.box[1] > 58 for digit in find_digits(sheet)] == [True] * 3


def test_a_loose_bar_joins_its_digit_wherever_the_digit_lies():
    def stroke(top, left, height, width):
        return marks.Mark(
            np.array([top, left, top + height, left + width]), np.ones((height, width))
        )

    for top in range(20, 61):
        pieces = [stroke(top, 50, 40, 4), stroke(top - 8, 45, 3, 14)]
        assert [mark.height for mark in marks._grouped(pieces, 200)] == [48]
