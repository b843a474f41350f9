import base64
import io
import json
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scene_files import BANDS, BOXES, LABELS, UTM, dense, geotiff, ground, ring, said, vector, wkb
from skimage import measure

from paddle_gcn.data.rasters import base as rasters
from paddle_gcn.tasks.pixels.data import load_scene
from paddle_gcn.tasks.pixels.labels.columns import infer_column
from paddle_gcn.tasks.pixels.labels.labelme import Drawing, topmost
from paddle_gcn.tasks.pixels.labels.shapes import read_shapes


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rasters, "_STRIP_VALUES", 200)
    geotiff("a.tif", BANDS)


def zipped():
    with zipfile.ZipFile("b.zip", "w") as archive:
        vector("b.shp")
        for part in ("shp", "shx", "dbf", "prj"):
            archive.write(f"b.{part}", f"fields/b.{part}")
        archive.writestr("__MACOSX/fields/._b.shp", "")
    return "b.zip"


def upper_case():
    vector("b.shp")
    for path in list(Path().glob("b.*")):
        path.rename(path.name.upper())
    return "B.SHP"


def in_degrees(name):
    from rasterio import warp

    rings = [warp.transform(UTM, "EPSG:4326", *np.transpose(ring(*box[1:]))) for box in BOXES]
    return vector(name, [wkb(3, np.transpose(each)) for each in rings], crs="EPSG:4326")


@pytest.mark.parametrize(
    "save",
    [
        lambda: vector("b.shp"),
        lambda: vector("b c.gpkg"),
        lambda: vector("b.geojson"),
        lambda: in_degrees("b.gpkg"),
        lambda: in_degrees("b.geojson"),
        zipped,
        upper_case,
    ],
)
def test_polygons_are_rasterized_with_their_names(save):
    data = load_scene("a.tif", save(), label_column="CROP")
    assert_array_equal(dense(data), LABELS)
    assert data.class_names == ["corn", "rye"] and data.shapes.max() == 2 and not data.notes


@pytest.mark.parametrize("name", ["b.gpkg", "b.geojson"])
def test_points_lines_and_parts_are_shapes_of_their_own(name):
    points = b"".join(wkb(1, [point]) for point in ground([(1.5, 2.5), (2.5, 2.5)]))
    shapes = [struct.pack("<BII", 1, 4, 2) + points, wkb(2, ground([(5.5, 3.5), (5.5, 9.5)]))]
    data = load_scene("a.tif", vector(name, shapes, {"code": [300.0, 7.0]}))
    expected = np.zeros(LABELS.shape)
    expected[2, 1:3], expected[3:10, 5] = 300, 7
    assert_array_equal(dense(data), expected)
    assert data.shapes.max() == 2 and said(data, "column code")


def test_lost_and_disputed_shapes_are_counted():
    boxes = [(0, 0, 4, 4), (2, 2, 6, 6), (9.1, 9.1, 9.3, 9.3), (90, 90, 95, 95), (12, 0, 14, 2)]
    shapes = [wkb(3, ring(*box)) for box in boxes]
    data = load_scene("a.tif", vector("b.gpkg", shapes, {"crop": ["a", "b", "c", "a", None]}))
    assert np.bincount(data.targets).tolist() == [12, 12]
    for words in ("2 of 4 shapes cover no", "2 shapes overlap", "1 features lack", "left out: c"):
        assert said(data, words)


def test_shapes_elsewhere_get_both_extents():
    for crs in ("EPSG:32616", "EPSG:4326"):
        with pytest.raises(ValueError, match=f"x 462060 to 462900.*{crs}.*x 462000 to 463200"):
            load_scene("a.tif", vector(f"{crs[5:]}.shp", crs=crs), label_column="crop")


def test_columns_and_layers_are_listed_or_chosen():
    vector("b.gpkg", layer="train")
    with pytest.raises(ValueError, match="label_column=.*crop, code"):
        load_scene("a.tif", "b.gpkg")
    vector("b.gpkg", [wkb(3, ring(0, 30, 2, 33))], {"crop": ["Rye"]}, layer="test")
    assert said(load_scene("a.tif", "b.gpkg", label_column="code"), "layer train")
    with pytest.raises(ValueError, match="train, test.*b.gpkg:NAME"):
        load_scene("a.tif", "b.gpkg", label_column="crop")
    data = load_scene("a.tif", "b.gpkg:train", test_labels="b.gpkg:test", label_column="crop")
    assert data.targets[data.is_test].tolist() == [1] * 6


def test_a_shapefile_may_need_its_encoding_or_lack_a_part():
    vector("b.shp", columns={"crop": ["水稻", "玉米", "水稻"]}, encoding="gbk")
    Path("b.cpg").unlink()
    assert load_scene("a.tif", "b.shp", encoding="gbk").class_names == ["水稻", "玉米"]
    with pytest.raises(ValueError, match="column crop.*encoding=.*gb18030"):
        load_scene("a.tif", "b.shp")
    table = Path("b.dbf").read_bytes()
    Path("b.dbf").write_bytes(table[:29] + b"\x4d" + table[30:])  # The code page of GBK.
    assert load_scene("a.tif", "b.shp").class_names == ["水稻", "玉米"]
    vector("b.shp", columns={"作物": ["水稻", "玉米", "水稻"]}, encoding="utf-8")
    Path("b.cpg").unlink()
    assert load_scene("a.tif", "b.shp", label_column="作物").class_names == ["水稻", "玉米"]
    Path("b.prj").unlink()
    assert said(load_scene("a.tif", "b.shp"), "has a CRS")
    Path("b.dbf").unlink()
    with pytest.raises(ValueError, match="lacks its .dbf"):
        load_scene("a.tif", "b.shp")


def test_columns_of_numbers_are_targets():
    vector("b.gpkg", columns={"yield": [0.0, 2.5, np.nan], "salt": [-1.0, np.nan, np.nan]})
    data = load_scene("a.tif", "b.gpkg", label_column=["salt", "yield"], objective="regression")
    assert_array_equal(data.targets, [[-1, 0]] * 54 + [[np.nan, 2.5]] * 80)


def test_no_file_of_shapes_leads_to_another():
    vector("real.shp")
    link = {"type": "link", "properties": {"href": "real.prj"}}
    Path("b.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": [], "crs": link})
    )
    for name in ("b.shp", "b.gpkg", "b.geojson"):
        Path(name).write_text(
            '<OGRVRTDataSource><OGRVRTLayer name="real"><SrcDataSource>real.shp</SrcDataSource>'
            "</OGRVRTLayer></OGRVRTDataSource>"
        )
    for name in ("b.json", "b.shp", "b.gpkg", "b.geojson"):
        with pytest.raises(ValueError, match=f"{name} is no"):
            load_scene("a.tif", name, label_column="crop")


def saved(content, name="b.json"):
    Path(name).write_text(json.dumps(content))
    return name


def features(*rows):
    """The three boxes, with those properties."""
    polygons = [{"type": "Polygon", "coordinates": [ring(*box[1:])]} for box in BOXES]
    return [
        {"type": "Feature", "geometry": polygon, "properties": row}
        for polygon, row in zip(polygons, rows, strict=True)
    ]


@pytest.mark.parametrize("column", [None, "classification", "classification.name"])
def test_a_list_of_features_with_classes_that_are_objects(column):
    classes = [{"name": name, "color": [red, 0, 0]} for red, name in enumerate("aba")]
    path = saved(features(*({"y": 3, "classification": each} for each in classes)))
    data = load_scene("a.tif", path, label_column=column)
    assert data.class_names == ["a", "b"]
    assert_array_equal(dense(data), LABELS)


def test_a_compound_crs_is_read_by_its_first_part():
    name = "urn:ogc:def:crs,crs:EPSG::32615,crs:EPSG::5703"
    crs = {"type": "name", "properties": {"name": name}}
    path = saved({"crs": crs, "features": features(*({"class": name} for name in "aba"))})
    assert_array_equal(dense(load_scene("a.tif", path)), LABELS)


def test_flags_and_tags_follow_the_rules_of_cells():
    rows = [(True, "wet|green"), (False, "Green"), ("NA", ["green"])]
    path = saved(features(*({"wet": wet, "label": tags} for wet, tags in rows)))
    data = load_scene("a.tif", path, label_column="wet", objective="multilabel")
    assert data.targets[:, 0].tolist() == [1] * 54 + [0] * 80
    data = load_scene("a.tif", path, objective="multilabel")
    assert data.class_names == ["green", "wet"] and data.targets.sum(axis=0).tolist() == [170, 54]
    path = saved(features({"mass": "1,234"}, {"mass": 2}, {"mass": 3}))
    with pytest.raises(ValueError, match="may group thousands"):
        load_scene("a.tif", path, objective="regression")


def test_test_labels_are_read_from_the_training_column():
    vector("b.gpkg", columns={"crop": ["corn", "rye", "corn"]})
    vector("c.gpkg", [wkb(3, ring(0, 30, 2, 33))], {"class": ["corn"], "Crop": ["rye"]})
    data = load_scene("a.tif", "b.gpkg", test_labels="c.gpkg")
    assert data.targets[data.is_test].tolist() == [1] * 6
    assert infer_column([read_shapes(name, [], None) for name in ("c.gpkg", "b.gpkg")]) == "Crop"


def test_other_formats_are_named():
    Path("b.csv").write_text("x,y,class\n")
    Path("b.kml").write_text("<kml/>")
    saved({"images": [], "annotations": []})
    for name, kind in (("b.csv", "a table"), ("b.kml", "KML"), ("b.json", "COCO")):
        with pytest.raises(ValueError, match=f"is {kind}.*GeoJSON"):
            load_scene("a.tif", name, label_column="class")


def test_labelme_draws_each_kind_in_order_without_the_geo_extra(monkeypatch):
    np.save("a.npy", BANDS)
    for module in ("rasterio", "pyogrio", "shapely"):
        monkeypatch.setitem(sys.modules, module, None)
    mask = io.BytesIO()
    Image.fromarray(np.eye(2, 3, dtype=bool)).save(mask, "PNG")
    drawn = [
        ("1", "polygon", [[2, 1], [12, 1], [12, 9], [2, 9]]),
        ("2", "rectangle", [[8, 7], [4, 3]]),
        ("__ignore__", "point", [[5.5, 4.5]]),
        ("3", "circle", [[20, 5], [21.9, 5]]),
        ("4", "line", [[30.2, -3], [30.7, 8.5]]),
        ("5", "linestrip", [[1, 12], [5, 12], [5, 15]]),
        ("6", "points", [[39.5, 23.5], [0, 23]]),
        ("7", "mask", [[20, 14], [22, 15]]),
    ]
    shapes = [{"label": label, "shape_type": kind, "points": xy} for label, kind, xy in drawn]
    shapes[-1]["mask"] = base64.b64encode(mask.getvalue()).decode()
    expected = np.zeros(LABELS.shape)
    expected[1:9, 2:12] = 1
    expected[3:7, 4:8] = 2
    expected[4, 5] = 0
    expected[4:6, 18:22] = expected[3:7, 19:21] = 3
    expected[:9, 30] = 4
    expected[12, 1:6] = expected[12:16, 5] = 5
    expected[23, [0, 39]] = 6
    expected[[14, 15], [20, 21]] = 7
    content = {"shapes": shapes, "imageHeight": 24, "imageWidth": 40}
    assert_array_equal(dense(load_scene("a.npy", saved(content))), expected)
    with pytest.raises(ValueError, match="drawn on 48×40"):
        load_scene("a.npy", saved(content | {"imageHeight": 48}))


@pytest.mark.parametrize("seed", range(5))
def test_a_labelme_polygon_holds_the_centres_that_scikit_image_finds(seed):
    points = np.random.default_rng(seed).uniform(-5, 45, (9, 2))
    centres = np.argwhere(np.ones((24, 40)))[:, ::-1] + 0.5
    expected = measure.points_in_poly(centres, points).reshape(24, 40)
    assert_array_equal(topmost([Drawing("polygon", points)], slice(3, 24), 40) == 0, expected[3:])
