"""Valid contents that few files have, and that a reader could misread without any error."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import close
from scene_files import BANDS, UTM, geotiff, picture, ring

import paddle_gcn as pg


def test_an_amount_in_parentheses_is_negative():
    amounts = {"(5)": -5, "5": 5, "(2.50)": -2.5, "($40)": -40, "-$3": -3, "7": 7}
    rows = [f"n{n},{n},{cell}" for n, cell in enumerate(amounts)]
    Path("nodes.csv").write_text("\n".join(["id,size,profit", *rows]))
    Path("edges.csv").write_text("source,target\nn0,n1")
    data = pg.load_nodes(".", label_column="profit", objective="regression")
    close(data.labels[:, 0], list(amounts.values()))


def test_the_parts_of_a_nested_collection_keep_the_class_of_their_feature():
    def polygons(*lefts):
        squares = [[ring(2, left, 4, left + 2)] for left in lefts]
        return {"type": "MultiPolygon", "coordinates": squares}

    pytest.importorskip("pyogrio")
    geometries = {
        "corn": polygons(0, 4),
        "oats": {"type": "GeometryCollection", "geometries": [polygons(8, 12)]},
        "rye": polygons(16),
    }
    features = [
        {"type": "Feature", "properties": {"class": name}, "geometry": geometry}
        for name, geometry in geometries.items()
    ]
    crs = {"type": "name", "properties": {"name": UTM}}
    collection = {"type": "FeatureCollection", "crs": crs, "features": features}
    Path("fields.geojson").write_text(json.dumps(collection))
    data = pg.load_scene(geotiff("scene.tif", BANDS), "fields.geojson")
    by_square = np.array(["corn", "corn", "oats", "oats", "rye"])
    expected = by_square[data.pixels % BANDS.shape[1] // 4]
    assert len(data.pixels) == 5 * 4
    assert np.array(data.class_names)[data.targets].tolist() == expected.tolist()


def test_the_rows_of_one_image_fill_each_others_missing_labels():
    Path("pets").mkdir()
    for number in range(12):
        picture(f"pets/{number}.png", np.full((4, 4), number, np.uint8))
    rows = [f"{number}.png,{number % 2},{number % 2}" for number in range(1, 12)]
    Path("pets/labels.csv").write_text("\n".join(["file,cat,dog", "0.png,1,", "0.png,,0", *rows]))
    data = pg.load_images("pets", objective="multilabel", label_column=["cat", "dog"])
    images = np.concatenate([data.train_images, data.test_images])
    labels = np.concatenate([data.train_labels, data.test_labels])
    assert labels[images[:, 0, 0, 0] == 0].tolist() == [[1, 0]]
