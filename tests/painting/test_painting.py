"""Painting without napari or a screen."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import paddle_gcn as pg
from paddle_gcn.painting import updating
from paddle_gcn.painting.canvas import Canvas, Painting
from paddle_gcn.painting.jobs import BackgroundJob, JobEnded, JobProgress, Stopped, Worker
from paddle_gcn.painting.layers import ImageLayer, LabelsLayer, canvas_of, paired
from paddle_gcn.painting.opening import open_painting, preview_of
from paddle_gcn.painting.saving import save
from paddle_gcn.painting.updating import Mapped, Scored, Updater
from paddle_gcn.tasks.pixels import pyramid_cache
from paddle_gcn.tasks.pixels.io.opening import open_scene
from paddle_gcn.tasks.pixels.presets import Choice

SHAPE = 40, 48
TRUTH = np.where(np.indices(SHAPE)[1] < 24, 2, 7)
NOISE = np.random.default_rng(0).normal(0, 25, (*SHAPE, 3))
PICTURE = (80 + 12 * TRUTH[..., None] + NOISE).clip(0, 255).astype(np.uint8)
NAMES = {2: "水 & <b>", 7: "wood", 9: "not painted yet"}
GEOREFERENCE = {"crs": "EPSG:32615", "transform": rasterio.Affine(30, 0, 462405, 0, -30, 1741815)}


def scribbles():
    labels = np.zeros(SHAPE, np.uint16)
    labels[[5, 20, 35], 4:18] = 2
    labels[[5, 20, 35], 30:44] = 7
    return labels


def painting(labels=None, **options):
    labels = scribbles() if labels is None else labels
    scene = open_scene(PICTURE)
    scene.name = "a"
    return Painting([Canvas("a", scene, labels)], **options)


def quiet_job():
    return BackgroundJob(lambda job, event: None)


def stopped_job():
    job = quiet_job()
    job.stop()
    return job


def results(updater, painted):
    events = []
    updater.update(painted, BackgroundJob(lambda job, event: events.append(event)))
    return [event for event in events if not isinstance(event, JobProgress)]


def save_labels(painted, folder, own):
    with pytest.raises(ValueError, match="The labels are saved .* It was stopped"):
        save(painted, folder, own, stopped_job())


def write_geotiff(path):
    profile = {"height": SHAPE[0], "width": SHAPE[1], "count": 3, "dtype": "uint8"}
    with rasterio.open(path, "w", "GTiff", **profile, **GEOREFERENCE) as file:
        file.write(PICTURE.transpose(2, 0, 1))


def image(name, shape=SHAPE):
    return ImageLayer(name, np.zeros(0), shape)


def labels_layer(name, shape=SHAPE):
    return LabelsLayer(name, scribbles(), shape)


# Updates


def test_an_update_ends_with_the_map_and_the_score_of_train_pixels():
    labels = scribbles()
    *_, mapped, scored = results(Updater(), painting(labels))
    assert not list(Path().iterdir()) and (labels == scribbles()).all()
    metrics = pg.train_pixels(pg.SceneData("a", PICTURE, labels), "run", progress=False)
    assert (mapped.maps[0].classes == np.array(Image.open("run/predictions.png"))).all()
    assert (mapped.maps[0].classes == TRUTH).mean() > 0.95
    assert f"accuracy {metrics['test_accuracy']:.1%}" in scored.text
    uncertainty = mapped.maps[0].uncertainty
    assert uncertainty[:, 23:25].mean() > 2 * uncertainty[:, 5:15].mean()


def test_of_many_labels_the_first_map_learns_from_a_sample(monkeypatch):
    *_, whole, _ = results(Updater(), painting())
    monkeypatch.setattr(updating, "_QUICK_DRAWS", 6400)
    updater = Updater()
    updater._choices["texture", Choice(False, 30.0, True)] = whole.choice
    first, last, _ = results(updater, painting())
    assert (first.maps[0].classes == TRUTH).mean() > 0.9
    assert (first.maps[0].uncertainty != whole.maps[0].uncertainty).any()
    assert (last.maps[0].uncertainty == whole.maps[0].uncertainty).all()


def test_a_later_update_keeps_the_features_and_the_choice(monkeypatch):
    other = Choice(False, 3.0)
    monkeypatch.setattr("paddle_gcn.tasks.pixels.choosing.choose_by_folds", lambda *_: other)
    updater = Updater()
    usual, chosen, _ = results(updater, painting())
    assert usual.choice != other == chosen.choice
    assert (usual.maps[0].uncertainty != chosen.maps[0].uncertainty).any()
    monkeypatch.setattr(pyramid_cache, "Pyramid", None)  # Computing one would now fail.
    labels = scribbles()
    labels[12, 4:10] = 2
    mapped, _ = results(updater, painting(labels))
    assert mapped.choice == other


def test_an_unlabelled_scene_is_mapped_and_its_gaps_are_not():
    flipped = PICTURE[:, ::-1].astype(float)
    flipped[:3] = np.nan
    labels = scribbles()
    labels[6:] = 0
    canvases = [Canvas("b", open_scene(flipped), 0 * labels), *painting(labels).canvases]
    *_, mapped, scored = results(Updater(), Painting(canvases, NAMES, "pixel"))
    classes, uncertainty = mapped.maps[0]
    assert not classes[:3].any() and not uncertainty[:3].any()
    assert (classes[3:] == TRUTH[3:, ::-1]).mean() > 0.9
    assert mapped.choice.network == "pixel"
    assert "No score yet" in scored.text and "wood" in scored.text


@pytest.mark.parametrize("stage", ["Training", "Mapping", "Validating"])
def test_a_stop_ends_an_update_within_its_stage(stage):
    events = []

    def listener(job, event):
        events.append(event)
        if isinstance(event, JobProgress) and event.stage == stage:
            job.stop()

    with pytest.raises(Stopped):
        Updater().update(painting(), BackgroundJob(listener))
    assert events[-1] == JobProgress(stage, 0)
    assert any(isinstance(event, Mapped) for event in events) == (stage == "Validating")
    assert not any(isinstance(event, Scored) for event in events)


@given(st.integers(2, 6), st.integers(0, 1000))
def test_the_margin_is_that_of_the_two_likeliest_classes(count, seed):
    planes = np.random.default_rng(seed).integers(0, 5, (count, 3, 4)) / 4
    ordered = np.sort(planes, axis=0)
    assert (updating._margin(planes) == ordered[-1] - ordered[-2]).all()


def test_a_newer_update_replaces_a_waiting_one_but_no_save():
    done = []
    ends = []
    gate = threading.Event()
    last = threading.Event()

    def work(name):
        return lambda job: (job.check(), done.append(name))

    worker = Worker(lambda job, event: ends.append(event))
    worker.submit(lambda job: gate.wait(60))
    worker.update(work("old"))
    worker.submit(work("save"))
    worker.update(work("new"))
    worker.submit(lambda job: 1 / 0)
    worker.submit(lambda job: last.set())
    gate.set()
    assert last.wait(60) and done == ["save", "new"]
    assert ends[1] == JobEnded(None, True, []) and "ZeroDivisionError" in ends[4].problem


# Bad input


@pytest.mark.parametrize(
    "labels, names, sentence",
    [
        (0 * scribbles(), {}, "Nothing is painted"),
        (scribbles() * (scribbles() == 7), NAMES, "Only the class wood"),
        (scribbles(), {2: "wood ", 7: "wood"}, "2 and 7 are both named wood"),
        (scribbles() * np.int32(10_000), {}, "one is 70,000"),
        (-scribbles().astype(int), {}, "one is -7"),
    ],
)
def test_labels_that_cannot_train_get_a_sentence(labels, names, sentence):
    with pytest.raises(ValueError, match=sentence):
        painting(labels, names=names).data()


@pytest.mark.parametrize(
    "layers, sentence",
    [
        ([labels_layer("l")], "no image"),
        ([image("a")], "no labels layer"),
        ([image("a", (9, 8)), labels_layer("l")], "a has 9.8 pixels, and l 40.48"),
        ([image("a"), labels_layer("l"), labels_layer("m")], "directly below m"),
        ([image("a"), labels_layer("l", (3, *SHAPE))], "stack of slices"),
        ([image("a", (5000, 4000)), labels_layer("l", (5000, 4000))], "allows 16,777,216"),
    ],
)
def test_layers_that_do_not_fit_get_a_sentence(layers, sentence):
    with pytest.raises(ValueError, match=sentence):
        paired(layers)


def test_paint_says_what_it_needs(cli, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    status, _, error = cli("paint")
    assert status == 2 and ('".[napari]"' in error or "Python 3.11" in error)
    monkeypatch.setattr("paddle_gcn.cli.paint.require_extra", lambda *names: None)
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "needs a screen" in cli("paint")[2]


# Layers


@pytest.mark.parametrize(
    "order, expected",
    [
        ("a b L c M", {"L": "ab", "M": "c"}),
        ("L a b", {"L": "ab"}),
        ("a ab abL aL", {"abL": "ab", "aL": "a"}),
    ],
)
def test_labels_take_the_images_below_them_or_of_their_name(order, expected):
    layers = [image(name) if name.islower() else labels_layer(name) for name in order.split()]
    found = {
        pair.labels.name: "".join(each.name for each in pair.images) for pair in paired(layers)
    }
    assert found == expected


def test_two_colour_pictures_are_not_one_scene():
    photos = [image(name)._replace(is_rgb=True) for name in "ab"]
    (pair,) = paired([*photos, image("infrared"), labels_layer("l")])
    assert [each.name for each in pair.images] == ["b", "infrared"]


def test_colours_channels_and_stacks_are_the_same_bands():
    rgba = np.dstack([PICTURE, np.full(SHAPE, 255, np.uint8)])
    forms = (
        [ImageLayer("rgba", rgba, SHAPE, is_rgb=True)],
        [ImageLayer(str(band), PICTURE[..., band], SHAPE) for band in range(3)],
        [ImageLayer("stack", PICTURE.transpose(2, 0, 1), (3, *SHAPE))],
    )
    for images in forms:
        (pair,) = paired([*images, labels_layer("l")])
        assert (canvas_of(pair).scene.read(slice(None), slice(None)) == PICTURE).all()


def test_a_layer_is_read_from_its_file_only_if_it_is_unchanged():
    write_geotiff("a.tif")
    for values, has_file in ((PICTURE, True), (255 - PICTURE, False)):
        (pair,) = paired([ImageLayer("a", values, SHAPE, True, "a.tif"), labels_layer("l")])
        scene = canvas_of(pair).scene
        assert bool(scene.files) == has_file and scene.georeference.crs == GEOREFERENCE["crs"]
        assert (scene.read(slice(None), slice(None)) == values).all()


def test_files_are_scenes_or_bands():
    Path("in").mkdir()
    for band in range(2):
        Image.fromarray(PICTURE[..., band]).save(f"in/{band}.png")
    assert [each.name for each in open_painting(["in"]).canvases] == ["0", "1"]
    assert (preview_of(open_painting(["in/1.png"]).canvases[0].scene) == PICTURE[..., 1]).all()
    (canvas,) = open_painting(["in/0.png", "in/1.png"], are_bands=True).canvases
    assert canvas.scene.num_bands == 2 and preview_of(canvas.scene).shape == (*SHAPE, 3)
    assert open_painting([]).data().class_names == ["gravel", "brick", "grass"]


# Saving


def test_a_save_is_a_run_with_labels_that_train_pixels_reads():
    Path("in").mkdir()
    write_geotiff("in/a.tif")
    write_geotiff("in/no labels v1.2.tif")
    canvases = open_painting(["in"]).canvases
    canvases[0].labels[:] = scribbles()
    save(Painting(canvases, NAMES), "out", [], quiet_job())
    with rasterio.open("out/labels/a.tif") as file:
        assert (file.crs, file.transform) == (GEOREFERENCE["crs"], GEOREFERENCE["transform"])
        assert (file.read(1) == scribbles()).all() and file.tags(1)["CLASS_2"] == NAMES[2]
    data = pg.load_scene("in", "out/labels")
    assert data.pixels.tolist() == np.flatnonzero(scribbles()).tolist()
    assert json.loads(Path("out/config.json").read_bytes())["class_names"] == [NAMES[2], "wood"]
    pg.predict("out", "in", out="maps")
    assert (tifffile.imread("maps/no labels v1.2.tif") == TRUTH).mean() > 0.95
    np.save("truth.npy", TRUTH)
    assert pg.evaluate("out", ["in/a.tif", "truth.npy"])["accuracy"] > 0.95


def test_a_moved_folder_opens_with_its_labels_and_names_and_saves_again():
    labels = scribbles()
    labels[0, :3] = 255, 300, 65_534
    save_labels(painting(labels, names=NAMES, model="pixel"), "out", [])
    shutil.move("out", "moved")
    opened = open_painting(["moved"])
    (canvas,) = opened.canvases
    assert (canvas.labels == labels).all() and (opened.names, opened.model) == (NAMES, "pixel")
    assert (canvas.scene.read(slice(None), slice(None)) == PICTURE).all()
    canvas.labels[0] = 0
    save(opened, "moved", [opened.saved], quiet_job())
    assert (open_painting(["moved"]).canvases[0].labels == scribbles()).all()
    assert json.loads(Path("moved/config.json").read_bytes())["model"] == "pixel"


def test_the_gaps_that_the_user_named_come_back():
    values = PICTURE.astype(np.int16)
    values[0] = -9999
    np.save("a.npy", values)
    opened = open_painting(["a.npy"], nodata=-9999)
    opened.canvases[0].labels[:] = scribbles()
    save_labels(opened, "out", [])
    assert np.isnan(open_painting(["out"]).canvases[0].scene.read(slice(0, 1), slice(None))).all()
    Path("a.npy").rename("b.npy")
    with pytest.raises(ValueError, match="a.npy is gone"):
        open_painting(["out"])


def test_one_class_is_saved_without_a_run():
    labels = scribbles() * (scribbles() == 2)
    with pytest.raises(ValueError, match="labels are saved .* no run. Only the class 2"):
        save(painting(labels), "out", [], quiet_job())
    assert (open_painting(["out"]).canvases[0].labels == labels).all()


def test_a_refused_save_changes_no_file():
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    first = []
    save_labels(painting(), "theirs", first)
    save_labels(painting(), "theirs", first.copy())  # Another window has saved since.
    Path("masks/labels").mkdir(parents=True)
    Path("masks/labels/a.tif").write_text("mine")
    Path("file").write_text("mine")
    Path("run").mkdir()
    Path("run/config.json").write_text('{"paddle_gcn_version": "0.2.0", "format_version": 4}')
    before = contents()
    causes = {"theirs": "did not open", "masks": "exists", "file": "a file", "run": "another run"}
    for folder, cause in causes.items():
        with pytest.raises(ValueError, match=f"{cause}.* Nothing was written"):
            save(painting(scribbles()[::-1]), folder, first, quiet_job())
    assert contents() == before
