"""One table of labels gives the same data in every layout. Picture n is filled with 10 + n."""

import csv
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

import paddle_gcn as pg
from paddle_gcn.tasks.images.io import list_schema, pixel_table, reader

SPLITS = ["train"] * 9 + ["val"] * 3 + ["test"] * 3
COUNT = len(SPLITS)
IMAGES = np.arange(10, 10 + COUNT, dtype=np.uint8).repeat(16).reshape(COUNT, 4, 4)
PIXELS = [f"pixel{n}" for n in range(16)]
NAMES = ["ant", "big bee", "猫"]


def draw(paths):
    for image, path in zip(IMAGES, paths, strict=True):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


def write(path, rows, separator=","):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return str(path)


def of_split(rows, split):
    return [row for row, name in zip(rows, SPLITS, strict=True) if name == split]


def write_layouts(root, header, cells, targets, names, separator, suffix):
    """The path of each layout. `cells` are the labels in a table, and `targets` in an array."""
    files = [f"img/p{n}.png" for n in range(COUNT)]
    rows = [[file, *row] for file, row in zip(files, cells, strict=True)]
    for folder in ("lists", "headers", "bare", "column"):
        draw([root / folder / file for file in files])
    for folder in ("lists", "bare"):
        (root / folder / "label_list.txt").write_text("\n".join(names), "utf-8")
    arrays = {"class_names": names}
    for split in set(SPLITS):
        lines = [
            f"{file} {' '.join(map(str, np.atleast_1d(target)))}"
            for file, target in of_split(zip(files, targets, strict=True), split)
        ]
        (root / f"lists/{split}_list.txt").write_text("\n".join(lines))
        chosen = of_split(rows, split)
        write(root / f"headers/{split}{suffix}", [["file", *header], *chosen], separator)
        write(root / f"bare/{split}{suffix}", chosen, separator)
        arrays |= {f"x_{split}": of_split(IMAGES, split), f"y_{split}": of_split(targets, split)}
    np.savez(root / "set.npz", **arrays)
    with_splits = [[split, *row] for split, row in zip(SPLITS, rows, strict=True)]
    write(root / f"column/labels{suffix}", [["split", "file", *header], *with_splits], separator)
    flat = [[SPLITS[n], *cells[n], *IMAGES[n].flat] for n in range(COUNT)]
    write(root / f"pixels{suffix}", [["split", *header, *PIXELS], *flat], separator)
    return ["lists", "headers", "bare", "column", "set.npz", f"pixels{suffix}"]


def contents(data):
    """Each picture's split and label."""
    found = {}
    for split, (images, labels) in data.splits().items():
        for image, label in zip(images, labels.tolist(), strict=True):
            assert image.shape == (4, 4, 1)
            is_class = data.objective == "classification"
            found[image.max() - 10] = split[:3], data.class_names[label] if is_class else label
    return [found[n] for n in range(COUNT)]


@pytest.mark.parametrize("kind", ["classes", "tags", "vectors", "flags", "regression"])
@settings(
    max_examples=5,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    seed=st.integers(0, 999),
    separator=st.sampled_from(",;\t|"),
    suffix=st.sampled_from([".csv", ".tsv", ".txt"]),
    spell=st.sampled_from([str, "|".join, ", ".join]),
)
def test_every_layout_gives_the_same_data(kind, seed, separator, suffix, spell):
    rng = np.random.default_rng(seed)
    root = Path(tempfile.mkdtemp(dir="."))
    classes = np.concatenate([rng.permutation(3) for _ in range(COUNT // 3)])
    header = ["label"]
    objective = {"classes": "classification", "regression": "regression"}.get(kind, "multilabel")
    if kind == "classes":
        targets = classes
        cells = [[NAMES[k]] for k in classes]
    elif kind == "regression":
        targets = rng.integers(-40, 40, (COUNT, 3)) / 4
    else:
        targets = np.eye(3, dtype=int)[classes] | rng.integers(2, size=(COUNT, 3))
        targets[0] = 1
    if kind == "tags":
        cells = [[spell([NAMES[k] for k in np.flatnonzero(row)])] for row in targets]
    elif kind == "vectors":
        cells = [[",".join(map(str, row))] for row in targets]
    elif kind != "classes":
        header = NAMES
        cells = targets.tolist()
    layouts = write_layouts(root, header, cells, targets, NAMES, separator, suffix)
    labels = targets.tolist()
    if kind == "classes":
        labels = [NAMES[k] for k in classes]
        draw([root / "folders" / SPLITS[n] / labels[n] / f"{n}.png" for n in range(COUNT)])
        layouts.append("folders")
    expected = [(split[:3], label) for split, label in zip(SPLITS, labels, strict=True)]
    for layout in layouts:
        options = {"label_column": header} if "pixels" in layout else {}
        data = pg.load_images(root / layout, objective=objective, **options)
        assert contents(data) == expected, layout
        assert data.class_names == NAMES or kind == "vectors", layout


@pytest.fixture
def files():
    names = [f"p{n}.png" for n in range(COUNT)]
    draw(names)
    return names


def labels_of(data):
    return [label for _, label in contents(data)]


@pytest.mark.parametrize("has_suffix", [True, False])
def test_a_table_that_names_files_is_no_table_of_pixels(files, has_suffix):
    header = ["id", *(f"t{k}" for k in range(9)), "label"]
    rows = [[f if has_suffix else f[:-4], *range(9), "ab"[n % 2]] for n, f in enumerate(files)]
    data = pg.load_images(write("labels.csv", [header, *rows]))
    assert labels_of(data) == ["ab"[n % 2] for n in range(COUNT)]


def test_a_list_may_give_the_numbers_of_several_classes(files):
    lines = map(" ".join, zip(files, ["2 0", "0", "1"] * 5, strict=True))
    Path("train_list.txt").write_text("\n".join(lines))
    Path("label_list.txt").write_text("a\nb\nc")
    data = pg.load_images("train_list.txt", objective="multilabel")
    assert data.class_names == ["a", "b", "c"]
    assert labels_of(data) == [[1, 0, 1], [1, 0, 0], [0, 1, 0]] * 5


@pytest.mark.parametrize("header", [["image"], ["image", "tags"]])
def test_a_test_split_without_tags_is_left_out(files, header):
    write("train.csv", [["image", "tags"], *zip(files, ["a B", "b", "a"] * 4, strict=False)])
    write("test.csv", [header, *([file] for file in files[12:])])
    data = pg.load_images(".", objective="multilabel")
    assert data.is_test_drawn and len(data.class_names) == 2


def test_a_list_of_annotation_files_is_named_as_such(files):
    Path("train_list.txt").write_text("\n".join(f"{file} masks/{file}" for file in files))
    with pytest.raises(ValueError, match="line 1: the labels are file names"):
        pg.load_images("train_list.txt")


def test_a_declared_class_is_a_class():
    folders = ["good", "missing", "Unlabelled"] * 5
    draw([f"set/{folder}/{n}.png" for n, folder in enumerate(folders)])
    assert pg.load_images("set").class_names == ["good", "missing"]
    Path("set/train_list.txt").write_text(
        "\n".join(f"{folder}/{n}.png {n % 3}" for n, folder in enumerate(folders))
    )
    Path("set/label_list.txt").write_text("yes\nno\nunknown")
    assert pg.load_images("set").class_names == ["no", "unknown", "yes"]


def test_the_decimal_mark_is_asked_for_and_obeyed(files):
    rows = [[file, f"1.{100 + n}"] for n, file in enumerate(files)]
    write("labels.csv", [["file", "weight"], *rows], ";")
    with pytest.raises(ValueError, match="line 2: .*decimal=point"):
        pg.load_images("labels.csv", objective="regression")
    for decimal, first in ("point", 1.1), ("comma", 1100):
        data = pg.load_images("labels.csv", objective="regression", decimal=decimal)
        assert labels_of(data)[0] == [first]


@pytest.mark.parametrize("header", [["file"], PIXELS])
def test_a_run_reads_its_own_table_without_a_guess(files, header, monkeypatch, no_figures):
    rows = [[files[n]] if header == ["file"] else IMAGES[n].flat for n in range(COUNT)]
    write("set.csv", [[*header, "kind"], *([*row, "ab"[n % 2]] for n, row in enumerate(rows))])
    metrics = pg.train_images("set.csv", "run", epochs=1, stages=[2], progress=False)
    for module in (reader, list_schema, pixel_table):
        for name in ("infer_lists", "infer_pixel_table"):
            monkeypatch.delattr(module, name, raising=False)
    assert pg.evaluate("run", os.path.abspath("set.csv"))["confusion"] == metrics["confusion"]


def test_a_missing_pixel_is_named():
    write("set.csv", [["label", *PIXELS], ["a", *range(16)], ["b", 0, "", *range(14)]])
    with pytest.raises(ValueError, match="line 3: pixel1 is missing"):
        pg.load_images("set.csv")
