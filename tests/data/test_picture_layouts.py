"""Lists, tables and splits. Image n is filled with the value n."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import paddle_gcn as pg

pytestmark = pytest.mark.usefixtures("no_figures")

NAMES = ["cat", "big dog"]
X = np.arange(16, dtype=np.uint8).repeat(16).reshape(16, 4, 4)
Y = np.arange(16) % 2
TRAIN = range(8)
VAL = range(8, 12)
TEST = range(12, 16)


def draw(pattern, numbers=range(16)):
    for n in numbers:
        path = Path("set", pattern.format(n=n, name=NAMES[n % 2]))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(X[n]).save(path)


def write(file, line, numbers=range(16), header=""):
    lines = [line.format(n=n, k=n % 2, name=NAMES[n % 2], third=int(n % 3 == 0)) for n in numbers]
    Path("set", file).write_text("\n".join([header, *lines]))


def splits_of(data):
    """The numbers in each split, once every label is known to be right."""
    splits = [images[:, 0, 0, 0].tolist() for images, _ in data.splits().values()]
    labels = [data.class_names[k] for _, each in data.splits().values() for k in each]
    assert labels == [NAMES[n % 2] for n in sum(splits, [])]
    return list(map(sorted, splits))


@pytest.mark.parametrize("given", ["set", "set/train_list.txt"])
@pytest.mark.parametrize(
    "line", ["my jpg/{n}.png {k}", "./my jpg\\{n}.png\t{k}\r", "/old/set/my jpg/{n}.PNG,{name}"]
)
def test_paddleclas_lists(given, line):
    draw("my jpg/{n}.png")
    write("label_list.txt", "{k} {name}", range(2))
    write("train_list.txt", line, TRAIN)
    write("val_list.txt", line, VAL)
    data = pg.load_images(given)
    assert splits_of(data) == [[*TRAIN], [*VAL]]
    assert any("4 files" in note for note in data.notes)
    write("test_list.txt", line, TEST)
    assert splits_of(pg.load_images(given)) == [[*TRAIN], [*VAL], [*TEST]]


@pytest.mark.parametrize("given", ["set", "set/labels.csv"])
@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("id,breed", "{n},{name}"),
        ("Pets\n\nLabel;Width;File name", "{name};4;{n:03}.png"),
        (",Image,Id", "{k},{n:03}.png,{name}"),
        ("", "train/{n:03},{name}"),
    ],
)
def test_a_table_of_file_names(given, header, line):
    draw("train/{n:03}.png")
    draw("test/{n:03}.png", TEST)
    write("labels.csv", line, header=header)
    assert sorted(sum(splits_of(pg.load_images(given)), [])) == [*range(16)]


def test_a_table_gives_splits_by_a_column_or_by_folders():
    draw("train/{n}.png", range(12))
    draw("test/{n}.png", TEST)
    write("labels.csv", "{n}.png,{name}", header="file,label")
    assert splits_of(pg.load_images("set")) == [[*range(12)], [*TEST]]
    rows = [f"{n},{NAMES[n % 2]},{'test' if n < 2 else 'train'}" for n in range(16)]
    write("labels.csv", "", [], "\n".join(["id,kind,split", *rows]))
    assert splits_of(pg.load_images("set"))[1] == [0, 1]


@pytest.mark.parametrize(
    ("file", "header", "line", "objective"),
    [
        ("train_list.txt", "", "{n}.png\t{k},{third}", "multilabel"),
        ("labels.csv", "id,odd,third", "{n},{k},{third}", "multilabel"),
        ("labels.csv", "id,odd,third", "{n},{k},{third}", "regression"),
    ],
)
def test_a_list_carries_several_targets(file, header, line, objective):
    draw("{n}.png")
    write(file, line, header=header)
    write("label_list.txt", "", [], "odd\nthird")
    data = pg.load_images("set", objective=objective)
    assert data.class_names == ["odd", "third"]
    assert data.train_labels.tolist() == [
        [n % 2, n % 3 == 0] for n in data.train_images[:, 0, 0, 0]
    ]
    with pytest.raises(ValueError, match="objective=multilabel"):
        pg.load_images("set")


def test_numbered_labels_are_no_pixels():
    draw("{n}.png")
    write("labels.csv", "{n}" + ",{k}" * 10, header="id," + ",".join(f"c{n}" for n in range(10)))
    assert pg.load_images("set", objective="multilabel").train_labels.shape == (13, 10)


def test_one_column_may_name_several_labels():
    draw("{n}.png")
    write("labels.csv", "{n},{name}", header="image_name,tags")
    data = pg.load_images("set", objective="multilabel")
    assert data.class_names == ["big", "cat", "dog"]
    assert data.train_labels.tolist() == [[k, 1 - k, k] for k in data.train_images[:, 0, 0, 0] % 2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("gone/{n}.png,{k}", "names no image"), ("{n},{k}", "line 2: '0' may be a.0.png, b.0.png")],
)
def test_a_name_that_fits_no_image_or_two_is_refused(line, cause):
    draw("a/{n}.png")
    draw("b/{n}.png")
    write("labels.csv", line, header="file,label")
    with pytest.raises(ValueError, match=cause):
        pg.load_images("set/labels.csv")


def test_a_run_takes_its_own_list():
    draw("{n}.png")
    write("labels.csv", "{n},{name},x", header="id,kind,owner")
    data = pg.load_images("set/labels.csv", label_column="2")
    pg.train_images(data, "run", epochs=1, progress=False)
    files = [Path(prediction["file"]).stem for prediction in pg.predict("run", "set/labels.csv")]
    assert files == list(map(str, range(16)))
    assert np.sum(pg.evaluate("run")["confusion"]) == 4


def test_a_table_without_labels_leaves_class_folders_alone():
    draw("{name}/{n}.png")
    write("sizes.csv", "{n}.png,{third}", header="file,width")
    assert len(sum(splits_of(pg.load_images("set")), [])) == 16


@pytest.mark.parametrize("keys", [("x_{}", "y_{}"), ("{}_images", "{}_labels")])
def test_every_array_is_used_or_named(keys):
    arrays = {"class_names": NAMES, "ages": Y}
    for split, numbers in {"train": TRAIN, "val": VAL, "test": TEST}.items():
        arrays |= {keys[0].format(split): X[numbers], keys[1].format(split): Y[numbers]}
    np.savez("set.npz", **arrays)
    data = pg.load_images("set.npz")
    assert splits_of(data) == [[*TRAIN], [*VAL], [*TEST]]
    assert any("not read: ages" in note for note in data.notes)


def test_splits_are_no_classes():
    draw("train/{n}.png", TRAIN)
    draw("test/{n}.png", TEST)
    with pytest.raises(ValueError, match="test, train have no class"):
        pg.load_images("set")


def test_a_test_folder_without_classes_is_left_out():
    draw("train/{name}/{n}.png", TRAIN)
    draw("val/{name}/{n}.png", VAL)
    draw("test/images/{n}.png", TEST)
    data = pg.load_images("set")
    assert splits_of(data) == [[*TRAIN], [*VAL]]
    assert any("test split is left out" in note for note in data.notes)


def write_pixels(rows):
    Path("set.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_row_of_sums_is_no_image(label):
    header = ["label", *(f"p{n}" for n in range(16))]
    sums = [label, *[3 * 120] * 16]
    rows = [[NAMES[n % 2], *[3 * n] * 16] for n in range(16)]
    write_pixels([header, *rows, sums])
    data = pg.load_images("set.csv")
    assert max(data.train_images.max(), data.test_images.max()) == 45
    assert len(data.class_names) == 2 and any("line 18" in note for note in data.notes)
    write_pixels([header, sums, *rows])
    with pytest.raises(ValueError, match="line 2: this row is the sum"):
        pg.load_images("set.csv")


@pytest.mark.parametrize("first", [0, 1])
def test_a_run_takes_its_own_pixels_with_or_without_the_other_columns(first):
    rows = [["writer", "kind", *(f"p{n}" for n in range(16))]]
    rows += [[900 + n, n % 2, *X[n].ravel()] for n in range(16)]
    write_pixels(rows[first:])
    data = pg.load_images("set.csv", label_column=2, ignore_columns=[1])
    pg.train_images(data, "run", epochs=1, progress=False)
    predictions = pg.predict("run", "set.csv")
    assert len(predictions) == 16 and np.sum(pg.evaluate("run")["confusion"]) == 4
    write_pixels([row[2:] for row in rows[first:]])
    assert pg.predict("run", "set.csv") == predictions
