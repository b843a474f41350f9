import json
from pathlib import Path

import numpy as np
import pytest
from helpers import close, redrawn, tensor, toy_images, write_class_folders
from PIL import Image

import paddle_gcn as pg


def test_redrawn_digits_are_read_about_as_well_as_clean_ones(digit_run, digits, rng):
    images = digits.test_images[:100]
    labels = digits.test_labels[:100]
    files = [f"{number}.{'png' if number % 4 == 0 else 'jpg'}" for number in range(100)]
    for file, image in zip(files, images, strict=True):
        redrawn(image, rng, transparent=file.endswith("png")).save(file, quality=60)
    predicted = np.array([int(result["label"]) for result in pg.predict(digit_run, files)])
    clean = pg.load_model(digit_run)(tensor(pg.as_signal(images))).numpy().argmax(axis=1)
    assert (predicted == labels).sum() >= (clean == labels).sum() - 3


def test_every_way_of_saving_an_image_looks_the_same(digit_run, digits):
    ink = np.pad(np.kron(digits.test_images[3, :, :, 0], np.ones((5, 5), np.uint8)), (9, 70))
    paper = Image.fromarray(255 - ink)
    turned = Image.Exif()
    turned[0x0112] = 6
    Path("in").mkdir()
    paper.save("in/clean.png")
    paper.convert("P").save("in/palette.gif")
    paper.rotate(90).save("in/turned.JPG", exif=turned, quality=95)
    Image.fromarray(ink).save("in/light.bmp")
    Image.fromarray((255 - ink).astype(np.uint16) * 257).save("in/deep.png")
    Image.fromarray(np.dstack([0 * ink] * 3 + [ink])).save("in/alpha.png")
    results = pg.predict(digit_run, "in", save_inputs="saw")
    assert [result["label"] for result in results] == [str(digits.test_labels[3])] * 6
    clean = np.asarray(Image.open("saw/clean.png"), float)
    assert np.corrcoef(clean.ravel(), digits.test_images[3].ravel())[0, 1] > 0.95
    for path in Path("saw").iterdir():
        assert np.abs(np.asarray(Image.open(path)) - clean).mean() < 3, path


def test_bad_files_are_reported_and_the_rest_go_on(digit_run, digits, rng, cli):
    redrawn(digits.test_images[0], rng).save("good.jpg")
    redrawn(0 * digits.test_images[0], rng).save("blank.jpg")
    Path("cut.jpg").write_bytes(Path("good.jpg").read_bytes()[:900])
    Path("text.png").write_text("no picture")
    bad = ["blank.jpg", "cut.jpg", "text.png", "missing.png"]
    status, out, err = cli("predict", digit_run, *bad, "good.jpg", "--json")
    assert status == 2 and "blank.jpg is blank" in err
    assert all(file in line for file, line in zip(bad, err.splitlines(), strict=True))
    assert [row["label"] for row in json.loads(out)] == [None] * 4 + [str(digits.test_labels[0])]


def test_a_model_of_other_images_repeats_its_own_preprocessing(no_figures):
    root = write_class_folders(Path("set"), toy_images(30, (30, 20, 3)), ["$a$", "b", "猫"])
    data = pg.load_images(root, image_size=9)
    pg.train_images(data, "run", epochs=8, progress=False)
    results = pg.predict("run", root, save_inputs="saw")
    assert [r["label"] for r in results] == [Path(r["file"]).parent.name for r in results]
    saw = {Image.open(path).tobytes() for path in Path("saw").iterdir()}
    assert saw == set(map(bytes, [*data.train_images, *data.test_images]))

    assert np.sum(pg.evaluate("run")["confusion"]) == len(data.test_labels)
    other = write_class_folders(Path("other"), toy_images(18, (12, 12, 3)), ["$a$", "b", "猫"])
    close(pg.evaluate("run", other)["confusion"], 2 * np.eye(3))
    (other / "b").rename(other / "dog")
    with pytest.raises(ValueError, match="has the class 'dog'"):
        pg.evaluate("run", other)


def test_saved_inputs_sort_as_they_came(digit_run):
    digits = pg.load_images("mnist-5k").test_images[:1200:90]
    pg.predict(digit_run, digits, save_inputs="saw")
    saved = [np.asarray(Image.open(path)) for path in sorted(Path("saw").iterdir())]
    nearest = [
        np.abs(digits[..., 0] - each.astype(float)).sum(axis=(1, 2)).argmin() for each in saved
    ]
    assert nearest == list(range(12))
