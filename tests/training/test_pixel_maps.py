"""What a segmentation run writes: folders of maps, probabilities, and pixels out of range."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import paddle_gcn as pg
from paddle_gcn.runs.folder import SAMPLES, Run
from paddle_gcn.tasks.pixels.io.folders import distinct, scenes_in

pytestmark = pytest.mark.usefixtures("no_figures")

TRUTH = (1 + (np.indices((24, 32))[1] >= 16)).astype("uint8")
SCRIBBLES = TRUTH * (np.indices(TRUTH.shape)[0] % 6 == 3).astype("uint8")
QUICK = {"epochs": 2, "hidden": 16, "model": "pixel", "progress": False}


def image(seed, truth=TRUTH):
    return (40 * truth + np.random.default_rng(seed).integers(0, 20, truth.shape)).astype("uint8")


def read(path):
    return np.asarray(Image.open(path))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps") / "run"
    data = pg.SceneData("a", image(0)[..., None], SCRIBBLES, ["dark", "light"], test_labels=TRUTH)
    pg.train_pixels(data, folder, **QUICK)
    return folder


@pytest.fixture
def more():
    os.mkdir("more")
    Image.fromarray(image(1)).save("more/b.png")
    Image.fromarray(image(2, 3 - TRUTH)).save("more/b.tif")
    Image.fromarray(image(3)).save("more/c.png")


def test_a_folder_is_mapped_past_a_bad_file(trained, more, cli):
    for name in ("a.png", ".hidden.png", "c.png.aux.xml", "notes.txt"):
        Path("more", name).write_text("no image")
    words = "predict", str(trained), "more", "--out=maps", "--probabilities=p", "--confidence=c"
    status, printed, said = cli(*words)
    assert status == 2 and "c.png" in printed and "a.png" in said and "notes.txt" in said
    assert (
        sorted(os.listdir("maps")) == sorted(os.listdir("c")) == ["b-png.png", "b-tif.png", "c.png"]
    )
    assert sorted(os.listdir("p")) == ["b-png.tif", "b-tif.tif", "c.tif"]
    assert (read("maps/b-png.png") == TRUTH).mean() > 0.9 > (read("maps/b-tif.png") == TRUTH).mean()

    assert all("error" in row for row in pg.predict(trained, "more", out="maps"))
    bad, *rows = pg.predict(trained, "more", out="maps", overwrite=True)
    assert bad.keys() == {"file", "error"} and Path(bad["file"]).name == "a.png"
    about = {"file": str(Path("more/c.png")), "map": str(Path("maps/c.png"))}
    assert rows[-2:] == [row | about for row in pg.predict(trained, "more/c.png")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"out": "more"}, "holds the scenes"),
        ({"confidence": "./more/"}, "holds the scenes"),
        ({"out": "map.png"}, "must be a folder"),
        ({"out": "maps", "confidence": "maps"}, "give each its own"),
    ],
)
def test_outputs_that_would_collide_are_refused(trained, more, options, words):
    with pytest.raises(ValueError, match=words):
        pg.predict(trained, "more", overwrite=True, **options)
    assert_array_equal(read("more/c.png"), image(3))


def test_headers_and_overviews_are_no_scenes():
    for name in ("a", "a.hdr", "b.gtif", "b.gtif.ovr", "c.dat", "c.hdr", "c.sta", "d.JPG", "d.jgw"):
        Path(name).touch()
    assert [each.name for each in scenes_in(Path())] == ["a", "b.gtif", "c.dat", "d.JPG"]
    assert distinct(["a", "A", "a-2"]) == ["a", "A-2", "a-2-2"]


def test_a_cloud_keeps_its_class_and_loses_its_confidence(trained, cli):
    bands = image(4).astype("float32")
    bands[:6, :8] = 250
    bands[-1] = np.nan
    is_cloud = bands == 250
    np.save("new.npy", bands[..., None])
    rows = pg.predict(trained, "new.npy", out="m.png", probabilities="p.tif", confidence="c.tif")
    classes = read("m.png")
    probabilities = tifffile.imread("p.tif")
    confidence = tifffile.imread("c.tif")
    assert [row["out_of_range_share"] for row in rows] == [48 / (23 * 32)] * 2
    assert [row["out_of_range_pixels"] for row in rows] == [
        (classes[is_cloud] == k).sum() for k in (1, 2)
    ]
    assert_array_equal(confidence == 0, is_cloud)
    assert np.isnan(probabilities[-1]).all() and np.isnan(confidence[-1]).all()
    assert_allclose(probabilities[:-1].sum(axis=2), 1, atol=1e-6)
    assert_array_equal(probabilities[:-1].argmax(axis=2) + 1, classes[:-1])
    assert_allclose(probabilities[is_cloud], 0.5, atol=0.0051)
    assert_allclose(probabilities[~is_cloud].max(axis=1), confidence[~is_cloud], atol=0.02)
    assert b">light<" in Path("p.tif").read_bytes()
    _, printed, said = cli("predict", str(trained), "new.npy")
    assert "out of range" in printed and "6.5% of the pixels" in said

    old = Run(shutil.copytree(trained, "old"))
    samples = old.read_arrays(SAMPLES)
    del samples["band_range"]
    old.write_arrays(SAMPLES, samples)
    assert "out_of_range_share" not in pg.predict("old", "new.npy", out="old.png")[0]
    assert_array_equal(read("old.png"), classes)


def test_a_rare_labelled_class_is_in_range():
    bands = image(0)[..., None]
    labels = SCRIBBLES.copy()
    bands[0, :3] = 250
    labels[0, 0] = 3
    pg.train_pixels(pg.SceneData("a", bands, labels), "run", **QUICK)
    assert pg.predict("run", bands)[0]["out_of_range_share"] == 0


def test_the_table_has_the_iou_of_each_class(trained):
    found = read(trained / "predictions.png")[SCRIBBLES == 0]
    true = TRUTH[SCRIBBLES == 0]
    expected = [
        ((found == k) & (true == k)).sum() / ((found == k) | (true == k)).sum() for k in (1, 2)
    ]
    rows = csv.DictReader((trained / "classes.csv").read_text().splitlines())
    assert_allclose([float(row["iou"]) for row in rows], expected, atol=1e-5)
    assert "maps" not in json.loads((trained / "metrics.json").read_text())


def test_a_run_on_several_scenes_owns_a_map_of_each():
    data = pg.SceneData("a", image(0)[..., None], SCRIBBLES)
    swapped = np.where(SCRIBBLES > 0, 3 - SCRIBBLES, 0)
    other = image(1, 3 - TRUTH)[..., None]
    others = [pg.SceneData(name, other, swapped) for name in ("b (1)", "a")]
    maps = pg.train_pixels([data, *others], "run", **QUICK)["maps"]
    assert maps == [f"predictions-{stem}.png" for stem in ("a", "b__1_", "a-2")]
    assert (read(f"run/{maps[1]}") == 3 - TRUTH).mean() > 0.9
    rows = csv.DictReader(Path("run/classes.csv").read_text().splitlines())
    assert sum(int(row["pixels"]) for row in rows) == 3 * TRUTH.size
    Path("run/predictions-mine.png").touch()
    pg.train_pixels(data, "run", overwrite=True, **QUICK)
    left = sorted(each.name for each in Path("run").glob("*.png"))
    assert left == ["confidence.png", "predictions-mine.png", "predictions.png"]
