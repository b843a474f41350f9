import json

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scene_files import BANDS, LABELS, UTM, WEST, dense, geotiff, grid, picture, rasterio, said
from skimage import measure

from paddle_gcn.data.rasters import base as rasters
from paddle_gcn.objectives import objective_named
from paddle_gcn.tasks.pixels.data import SceneData, load_scene
from paddle_gcn.tasks.pixels.labels import labelled
from paddle_gcn.tasks.pixels.labels.legends import Legend
from paddle_gcn.tasks.pixels.labels.reading import open_labels
from paddle_gcn.tasks.pixels.labels.several import LabelFiles, LabelInput
from paddle_gcn.tasks.pixels.labels.values import infer_no_label, value_histogram

COLOURS = np.array([(0, 0, 0), (0, 40, 255), (255, 30, 0)], np.uint8)


def test_the_bundled_scene_has_every_label():
    data = load_scene()
    assert (data.name, data.source, data.scene.shape) == ("indian-pines", None, (145, 145))
    counts = dict(zip(data.class_names, np.bincount(data.targets), strict=True))
    assert (counts["Oats"], counts["Woods"], len(data.pixels)) == (20, 1265, 10_249)
    assert said(data, "in place of 200") and load_scene(**data.read_with).name == data.name


@pytest.mark.parametrize(
    ("values", "nodata", "unlabelled", "classes", "words"),
    [
        ((0, 7, 300), None, None, (7, 300), "0 is treated as unlabelled"),
        ((255, 0, 1), None, None, (0, 1), "255 is treated as unlabelled, and 0 is a class"),
        ((9, 0, 1), 9, None, (0, 1), "nodata is treated as unlabelled, and 0 is a class"),
        ((np.nan, 1.0, 2.0), None, None, (1, 2), "nodata is treated"),
        ((-1, 1, 2), None, None, (1, 2), "a negative value is treated"),
        ((0, 1, 255), None, None, (0, 1), "255 is treated as unlabelled, and 0 is a class"),
        ((0, 128, 255), None, None, (128, 255), "0 is treated as unlabelled, and 255 is a class"),
        ((0, 1, 2), 255, None, (0, 1, 2), "every pixel has a label"),
        ((2, 1, 255), 0, None, (1, 2, 255), "255 is a class"),
        ((0, 255, 255), None, None, (0, 255), "every pixel has a label"),
        ((0, 1, 2), None, 2, (0, 1), None),
        ((0, 1, 2), None, -1, (0, 1, 2), None),
    ],
)
def test_what_is_no_label_is_said_or_set(values, nodata, unlabelled, classes, words):
    labels = np.array(values, "f4")[LABELS]
    paths = geotiff("a.tif", BANDS), geotiff("b.tif", labels, nodata=nodata)
    data = load_scene(*paths, unlabelled=unlabelled)
    assert data.legend.values == classes and data.legend.nodata not in classes
    assert_array_equal(data.pixels, np.flatnonzero(np.isin(labels, classes)))
    assert_array_equal(np.array(classes)[data.targets], labels.flat[data.pixels])
    assert said(data, words) if words else not data.notes


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (LABELS > 0, "only the class 1.*unlabelled=-1"),
        (0 * LABELS, "labels no pixel"),
        (LABELS / 4, "0.25.*objective=regression"),
        (LABELS[:20], "20×40 pixels.*24×40"),
        (BANDS, "5 bands"),
    ],
)
def test_labels_that_make_no_map_are_refused(labels, cause):
    with pytest.raises(ValueError, match=cause):
        SceneData("a", BANDS, labels).require_two_classes()


def test_labels_in_another_crs_take_the_nearest_value():
    rasterio()
    from rasterio import warp

    with rasterio().open(geotiff("own.tif", LABELS)) as file:
        new, width, height = warp.calculate_default_transform(
            UTM, "EPSG:4326", 160, 96, *file.bounds
        )
        fine = np.zeros((height, width), np.uint8)
        warp.reproject(rasterio().band(file, 1), fine, dst_transform=new, dst_crs="EPSG:4326")
    geotiff("a.tif", BANDS)
    data = load_scene("a.tif", geotiff("b.tif", fine, crs="EPSG:4326", transform=new))
    assert np.array_equal(dense(data), LABELS) and said(data, "nearest")
    data = load_scene("a.tif", geotiff("c.tif", LABELS, crs="+proj=utm +zone=15 +ellps=WGS84"))
    assert np.array_equal(dense(data), LABELS) and not said(data, "nearest")
    with pytest.raises(ValueError, match="x 471000 to 472200.*scene x 462000 to 463200"):
        load_scene("a.tif", geotiff("d.tif", LABELS, transform=grid(30, WEST + 9000)))


def test_pictures_of_labels_agree():
    flat, alpha = COLOURS.ravel().tolist(), np.uint8(255) * (LABELS > 0)
    on_white = np.where(LABELS[..., None], COLOURS[LABELS], np.uint8(255))
    coloured = [
        picture("palette.PNG", LABELS, flat),
        picture("black.bmp", COLOURS[LABELS]),
        picture("white.png", on_white),
        picture("clear.png", np.dstack([COLOURS[LABELS], alpha])),
        geotiff("rgb.tif", COLOURS[LABELS]),
    ]
    grey = [
        picture("grey.png", np.dstack([LABELS] * 3)),
        picture("hidden.png", LABELS, transparency=0),
        picture("deep.png", LABELS.astype(np.uint16)),
    ]
    for path in coloured + grey:
        data = SceneData("a", BANDS, path)
        assert_array_equal(dense(data), LABELS, path)
        assert np.array_equal(data.legend.colours, COLOURS[1:]) == (path in coloured)


def test_a_palette_may_have_its_background_anywhere():
    picture("a.png", (LABELS + 2) % 3, [*COLOURS[1:].flat, 255, 255, 255])
    assert_array_equal(SceneData("a", BANDS, "a.png").pixels, np.flatnonzero(LABELS))


@pytest.mark.parametrize("background", [(0, 0, 0, 0), (255, 255, 255, 255)])
def test_soft_edges_make_no_classes(background):
    sharp = np.array([background, *([*colour, 255] for colour in COLOURS[1:])], np.uint8)[LABELS]
    soft = Image.fromarray(sharp).resize((130, 78), Image.Resampling.BILINEAR)
    soft.save("a.png")
    data = SceneData("a", np.ones((78, 130)), "a.png")
    assert data.class_names == ["#0028ff", "#ff1e00"]
    nearest = np.asarray(Image.fromarray(LABELS).resize(soft.size, Image.Resampling.NEAREST))
    assert (dense(data) == nearest).mean() > 0.92 and data.shapes.max() == 2


@pytest.mark.parametrize("name", ["a.webp", "a.jpg"])
def test_the_noise_of_compression_makes_no_classes(name):
    labels = LABELS.repeat(3, axis=0).repeat(3, axis=1)
    Image.open(picture(name, COLOURS[labels], quality=90)).save("b.png")
    data = SceneData("a", np.ones(labels.shape), "b.png")
    assert_array_equal(data.targets + 1, labels.flat[data.pixels])
    assert len(data.pixels) > np.count_nonzero(labels) / 2


def test_a_thin_line_keeps_a_colour_that_lies_between_two_others():
    painted = np.zeros((24, 40, 3), np.uint8)
    painted[3], painted[9], painted[15, :20] = (255, 0, 0), (255, 255, 0), (255, 128, 0)
    assert len(SceneData("a", BANDS, picture("a.png", painted)).class_names) == 3


def test_lossy_labels_and_photos_are_refused():
    for path, cause in (
        (picture("a.jpg", COLOURS[LABELS]), "JPEG"),
        (picture("b.png", BANDS[..., :3].astype(np.uint8)), "as a photo has"),
        (picture("c.png", BANDS[..., 0].astype(np.uint8)), "shades of grey"),
    ):
        with pytest.raises(ValueError, match=cause):
            SceneData("a", BANDS, path)


def test_connected_components_are_joined_across_strips(monkeypatch):
    monkeypatch.setattr(rasters, "_STRIP_VALUES", 80)
    labels = BANDS[..., 0] % 3
    data = SceneData("a", BANDS, labels)
    expected = measure.label(labels, connectivity=2).flat[data.pixels]
    assert (
        len(set(zip(expected, data.shapes, strict=True))) == expected.max() == data.shapes.max() + 1
    )


def test_a_subset_keeps_a_class_of_two_pixels_and_whole_shapes(monkeypatch):
    monkeypatch.setattr(labelled, "MAX_LABELLED", 60)
    labels = LABELS.copy()
    labels[0, :2] = 3
    data = SceneData("a", BANDS, labels)
    counts = np.bincount(data.targets)
    assert counts[2] == 2 and 40 < counts.sum() < 80 and data.shapes.max() == 3
    assert_array_equal(labels.flat[data.pixels], data.targets + 1)
    assert said(data, "a random") and np.array_equal(
        SceneData("a", BANDS, labels).pixels, data.pixels
    )


def test_test_labels_change_nothing_of_the_training_labels():
    labels, test = LABELS * 2, BANDS[..., 0] % 5
    alone = SceneData("a", BANDS, labels, ["4", "2"])
    data = SceneData("a", BANDS, labels, ["4", "2"], test_labels=test)
    assert (data.legend, data.class_names) == (alone.legend, alone.class_names)
    for name in ("pixels", "targets", "shapes"):
        assert_array_equal(getattr(data, name)[~data.is_test], getattr(alone, name))
    tested = data.pixels[data.is_test]
    assert_array_equal(tested, np.flatnonzero(np.isin(test, (2, 4)) & (labels == 0)))
    assert_array_equal(dense(data).flat[tested], test.flat[tested])
    assert said(data, "has them: 1, 3") and said(data, "not tested")


def read_truth(source, scene, names, legend, objective, raw=False):
    given = LabelInput(source, "labels", raw=raw)
    return LabelFiles([scene], [given], objective_named(objective), names, legend).numbered()[0][:2]


def test_truth_is_numbered_as_the_run_was():
    data = SceneData("a", BANDS, picture("a.png", COLOURS[LABELS]))
    run = data.scene, data.class_names, data.legend, "classification"
    for source in (picture("b.png", COLOURS[2 * (LABELS == 2)]), 2 * (LABELS == 2)):
        pixels, targets = read_truth(source, *run)
        assert np.array_equal(pixels, np.flatnonzero(LABELS == 2)) and set(targets) == {1}
    with pytest.raises(ValueError, match="classes 7, 14"):
        read_truth(LABELS * 7, *run)


def test_measurements_miss_only_nodata_and_nan():
    values = np.dstack([LABELS - 1.0, np.where(LABELS == 1, 0.5, np.nan)])
    values[0] = -99
    paths = geotiff("a.tif", BANDS), geotiff("b.tif", values, ["depth", "salt"], nodata=-99)
    data = load_scene(*paths, objective="regression")
    assert data.class_names == ["depth", "salt"] and data.legend is None
    assert_array_equal(data.targets, values[1:].reshape(-1, 2))
    truth = read_truth("b.tif", data.scene, ["salt"], None, "regression")
    assert_array_equal(truth[0], np.flatnonzero(LABELS == 1))
    with pytest.raises(ValueError, match="write 0 or 1"):
        load_scene(*paths, objective="multilabel")


def test_arrays_keep_their_bands_last_however_many():
    data = SceneData("a", np.ones((2, 3, 4)), np.ones((2, 3, 5)), objective="multilabel")
    assert data.targets.shape == (6, 5) and data.scene.num_bands == 4


def test_what_a_run_stores_is_json(monkeypatch, tmp_path):
    np.save("a.npy", BANDS)
    data = load_scene("a.npy", picture("b.png", LABELS), unlabelled=np.int64(1))
    monkeypatch.chdir(tmp_path.parent)
    again = load_scene(**json.loads(json.dumps(data.read_with)))
    assert np.array_equal(again.pixels, data.pixels) and again.source == data.source
    stored = msgspec.to_builtins(data.legend)
    assert msgspec.convert(stored, Legend) == data.legend
    for wrong in ({"nodata": 2}, {"values": [-1, 2]}, {"colours": [[0, 0, 0]]}):
        with pytest.raises(msgspec.ValidationError):
            msgspec.convert(stored | wrong, Legend)


def test_a_thousand_classes_fit_beside_no_label():
    labels = np.arange(1200).reshape(30, 40)
    path = picture("a.png", (labels % 1001).astype(np.uint16))
    assert len(SceneData("a", np.ones((30, 40)), path).class_names) == 1000
    with pytest.raises(ValueError, match="too many values"):
        SceneData("a", np.ones((30, 40)), labels % 1002)


def test_a_mask_that_was_a_jpeg_is_refused_and_close_codes_are_not():
    Image.open(picture("a.jpg", np.uint8(255) * (LABELS > 0), quality=95)).save("a.png")
    with pytest.raises(ValueError, match="JPEG artifacts"):
        SceneData("a", BANDS, "a.png")
    codes = np.uint8([241, 242, 243])[LABELS]
    assert SceneData("a", BANDS, picture("b.png", codes)).legend.values == (241, 242, 243)


def test_labels_that_cover_a_corner_keep_0_as_no_label():
    data = load_scene(geotiff("a.tif", BANDS), geotiff("b.tif", LABELS[:16, :24]))
    assert data.legend.values == (1, 2)


@pytest.mark.parametrize("count", [3, 6])
def test_a_stack_of_slices_is_called_so(count):
    stack = np.dstack([np.roll(LABELS, shift) for shift in range(count)])
    with pytest.raises(ValueError, match="stack of slices"):
        SceneData("a", BANDS, stack)


def test_a_run_reads_its_labels_by_its_legend():
    labels = np.uint8([0, 1, 255])[LABELS]
    run = SceneData("a", BANDS, labels, unlabelled=0)
    given = [run.scene], [LabelInput(labels, "labels")], objective_named("classification")
    assert LabelFiles(*given).classes().names == ["0", "1"]
    own, names, legend, _ = LabelFiles(*given, run.class_names, run.legend).classes()
    assert (names, legend) == (["1", "255"], run.legend)
    assert_array_equal(own[0].pixels, np.flatnonzero(LABELS))


def test_several_files_share_what_is_no_label():
    scene = SceneData("a", BANDS, LABELS).scene
    objective = objective_named("classification")
    files = [
        value_histogram(open_labels(labels, "labels", scene, objective, None), scene.shape)
        for labels in (LABELS, np.uint8([0, 1, 255])[LABELS])
    ]
    assert infer_no_label(files[:1], None) == {0}
    assert infer_no_label(files, None) == {255}


@pytest.mark.parametrize("scale", [1, 0.01])
def test_an_undeclared_fill_value_is_no_target(scale):
    stored = np.int16([-9999, 150, 300])[LABELS]
    paths = geotiff("a.tif", BANDS), geotiff("b.tif", stored)
    with rasterio().open("b.tif", "r+") as file:
        file.scales = [scale]
    with pytest.raises(ValueError, match="unlabelled=-9999"):
        load_scene(*paths, objective="regression")
    data = load_scene(*paths, objective="regression", unlabelled=-9999)
    assert data.targets[:, 0] == pytest.approx(stored[LABELS > 0] * scale)
    _, targets = read_truth("b.tif", data.scene, data.class_names, None, "regression", raw=True)
    assert_array_equal(targets.ravel(), stored.ravel())
