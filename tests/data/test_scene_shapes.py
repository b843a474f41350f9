import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scene_files import BANDS, BOXES, LABELS, UTM, dense, geotiff, ground, ring, said, vector, wkb

from paddle_gcn.data.rasters import base as rasters
from paddle_gcn.tasks.pixels.data import load_scene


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
def test_polygons_are_burned_with_their_names(save):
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
    for words in ("2 of 4 shapes hit no", "2 shapes overlap", "1 features lack", "left out: c"):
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
    assert said(load_scene("a.tif", "b.shp"), "encoding=")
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
