from pathlib import Path

import numpy as np
import pytest
from helpers import close, toy_images, write_class_folders, write_idx
from PIL import Image

import paddle_gcn as pg

TOY = toy_images(shape=(6, 6, 1))
X = TOY.train_images[..., 0]
Y = TOY.train_labels


def contents(data):
    images = [*data.train_images, *data.test_images]
    labels = [data.class_names[label] for label in (*data.train_labels, *data.test_labels)]
    return sorted(zip(map(bytes, images), labels, strict=True))


CLEAN = sorted(zip(map(bytes, X), map(str, Y), strict=True))


@pytest.mark.parametrize("channels", [1, 3])
def test_class_folders_keep_names_shape_and_pixels(channels, capsys):
    toy = toy_images(shape=(8, 6, channels))
    names = ["class 2", "class 10", "猫"]
    root = write_class_folders(Path("pets"), toy, names)
    for junk in (".DS_Store", "猫/Thumbs.db", "猫/._0.png", "猫/broken.jpg"):
        (root / junk).write_text("junk")
    data = pg.load_images("pets")
    assert data.class_names == names and data.train_images.shape[1:] == (8, 6, channels)
    labels = [names[label] for label in toy.train_labels]
    assert contents(data) == sorted(zip(map(bytes, toy.train_images), labels, strict=True))
    assert np.bincount(data.test_labels).tolist() == [3, 3, 3]
    assert "broken.jpg" in capsys.readouterr().err


def test_a_test_folder_is_the_test_set():
    write_class_folders(Path("set/Train"), toy_images(60), "abc")
    write_class_folders(Path("set/Test"), toy_images(18), "abc")
    data = pg.load_images("set")
    assert (len(data.train_labels), len(data.test_labels)) == (48, 6)


def test_large_and_uneven_images_shrink_to_the_usual_shape():
    root = write_class_folders(Path("photos"), toy_images(24, (100, 200, 3)), "abc")
    Image.new("RGB", (31, 500)).save(root / "a/tall.JPG")
    assert pg.load_images(root).train_images.shape[1:] == (32, 64, 3)
    assert pg.load_images(root, image_size=20).train_images.shape[1:] == (10, 20, 3)
    with pytest.raises(ValueError, match="at most 256"):
        pg.load_images(root, image_size=300)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x_train": X, "y_train": Y},
        {"x_train": X[:30], "y_train": Y[:30, None], "x_test": X[30:], "y_test": Y[30:, None]},
        {"X": X[:, None] / 255, "y": np.eye(3)[Y]},
        {"images": X.reshape(-1, 36).astype(float), "labels": Y.astype(float)},
    ],
)
def test_npz_forms_agree(arrays):
    np.savez("set.npz", **arrays)
    assert contents(pg.load_images("set.npz")) == CLEAN


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x_train": X.astype(object), "y_train": Y}, "pickle"),
        ({"x_train": X, "y_train": Y[1:]}, "48 images but 47 labels"),
        ({"x_train": X - 300.0, "y_train": Y}, "scale them"),
        ({"x": X, "y": np.eye(3)[Y] * (Y > 0)[:, None]}, "row 0 is not one-hot"),
        ({"a": X}, "not x_train"),
        ({"x_train": X, "y_train": 0 * Y}, "two or more classes"),
    ],
)
def test_a_bad_npz_is_explained(arrays, cause):
    np.savez("set.npz", **arrays)
    with pytest.raises(ValueError, match=f"set.npz.*{cause}"):
        pg.load_images("set.npz")


ROWS = [["label", *(f"pixel{n}" for n in range(36))], *np.c_[Y, X.reshape(-1, 36)].tolist()]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        text(ROWS),
        text(ROWS[1:]),
        "\ufeff" + text(ROWS, ";", "\r\n").upper(),
        "My digits\n\n" + text(ROWS, "\t", "\n\n"),
        text([*row[1:], row[0]] for row in ROWS),
        text([n - 1 if n else "", *row] for n, row in enumerate(ROWS)),
        text(row[::-1] for row in ROWS),
        text([*row, "fine" if n else "Remarks"] for n, row in enumerate(ROWS)),
        text([range(37), *ROWS[1:]]),
        text([*row[1:], row[0]] for row in ROWS[1:]),
    ],
    ids=[
        "kaggle",
        "no header",
        "excel",
        "title",
        "label last",
        "pandas index",
        "reversed",
        "remarks",
        "0,1",
        "last",
    ],
)
def test_pixel_tables_agree(content):
    Path("set.csv").write_bytes(content.encode())
    assert contents(pg.load_images("set.csv")) == CLEAN


def test_a_bad_pixel_is_named_with_its_line():
    Path("set.csv").write_text(text([*ROWS[:5], [1, "dark", *[0] * 35]]))
    with pytest.raises(ValueError, match="set.csv, line 6: pixel0 is 'dark'"):
        pg.load_images("set.csv")


def test_digits_in_a_file_of_ones_own_are_recognised_as_such(digits):
    np.savez("mine.npz", x=digits.test_images, y=digits.test_labels)
    assert pg.load_images("mine.npz").are_digits


def test_as_signal_puts_a_pixel_at_row_times_width_plus_column():
    image = np.zeros((1, 2, 3, 1), np.uint8)
    image[0, 1, 2] = 255
    close(pg.as_signal(image)[0, :, 0], np.eye(6)[5], 1e-6)


def test_as_signal_is_right_or_refuses(rng):
    images = rng.integers(256, size=(2, 8, 8, 3), dtype=np.uint8)
    for form in (images, images.astype(float), images.astype(int)):
        assert pg.as_signal(form).dtype == np.float32
        np.testing.assert_allclose(pg.as_signal(form), images.reshape(2, 64, 3) / 255, 1e-6)
    for form, cause in (
        (images / 255, "0..1"),
        (images - 9.0, "0 to 255"),
        (images.transpose(0, 3, 1, 2), "transpose"),
        (images[..., 0], "None"),
    ):
        with pytest.raises(ValueError, match=cause):
            pg.as_signal(form)


def test_a_table_without_labels_can_only_be_predicted(no_figures):
    Path("train.csv").write_text(text(ROWS))
    Path("test.csv").write_text(text(row[1:] for row in ROWS))
    with pytest.raises(ValueError, match="can only be predicted"):
        pg.load_images("test.csv")
    pg.train_images("train.csv", "run", epochs=9, batch_size=8, progress=False)
    predictions = [
        (prediction["row"], prediction["label"]) for prediction in pg.predict("run", "test.csv")
    ]
    assert predictions == list(enumerate(map(str, Y), start=1))


@pytest.mark.parametrize("inner", ["", "seg_{}"])
def test_splits_are_told_from_classes_and_a_test_split_adds_none(inner):
    write_class_folders(Path("set/seg_train", inner.format("train")), toy_images(60), "abc")
    write_class_folders(Path("set/seg_test", inner.format("test")), toy_images(18), "abz")
    data = pg.load_images("set")
    assert (data.class_names, len(data.train_labels), len(data.test_labels)) == (list("abc"), 48, 4)
    assert any("no training image is z" in note for note in data.notes)


def test_what_is_not_loaded_is_counted():
    root = write_class_folders(Path("set"), toy_images(), "abc")
    write_class_folders(Path("elsewhere"), toy_images(), "abc")
    (root / "a/more").symlink_to(Path("elsewhere/a").resolve())
    for name in ("b/photo", "b/.hidden.png", "loose.png"):
        (root / name).write_bytes((root / "a/0.png").read_bytes())
    Image.open(root / "a/0.png").save(root / "a/new.avif")
    data = pg.load_images(root)
    assert len(contents(data)) == 49 and any("4 files or linked" in note for note in data.notes)


def test_16_bit_files_share_one_scale_which_the_run_keeps(no_figures):
    for name, peak in zip("abc", (250, 260, 4095), strict=True):
        Path("set", name).mkdir(parents=True)
        for number in range(4):
            Image.fromarray(np.full((4, 4), peak, np.uint16)).save(f"set/{name}/{number}.png")
    data = pg.load_images("set")
    assert data.test_images.max(axis=(1, 2, 3)).tolist() == [16, 16, 255]
    pg.train_images(data, "run", epochs=1, progress=False)
    pg.predict("run", "set/a/0.png", save_inputs="saw")
    assert np.asarray(Image.open("saw/0.png")).max() == 16


@pytest.mark.filterwarnings("error")
def test_a_108_megapixel_photo_loads():
    Image.new("L", (12000, 9000), 90).save("large.jpg")
    assert pg.prepare_picture("large.jpg", (3, 4, 1), digit=False).ravel().tolist() == [90] * 12


def test_relatives_of_mnist_are_upright_and_have_their_own_names():
    images = write_idx(Path("letters"), name="emnist-letters-{}-{}-idx{}-ubyte")
    close(pg.load_images("letters").test_images[..., 0], images.transpose(0, 2, 1))
    write_idx(Path("kmnist"))
    assert pg.load_images("mnist", data_dir="kmnist").name == "kmnist"
    write_idx(Path("q"), name="qmnist-{}-{}-idx{}-ubyte")
    for file in Path("q").glob("*labels*"):
        rows = np.c_[np.arange(123) % 7, np.full((123, 7), 300)].astype(">i4")
        content = bytes([0, 0, 12, 2]) + np.array(rows.shape, ">i4").tobytes() + rows.tobytes()
        file.rename(str(file).replace("idx1-ubyte", "idx2-int")).write_bytes(content)
    assert pg.load_images("q").test_labels.tolist() == [n % 7 for n in range(123)]


def test_other_files_in_a_folder_called_raw_get_no_name_from_it():
    write_idx(Path("KMNIST/raw"))
    assert pg.load_images("mnist", data_dir="KMNIST/raw").name.lower() in ("kmnist", "unknown-idx")


def test_no_images_of_floats_are_no_signals():
    assert pg.as_signal(np.zeros((0, 5, 6, 1))).shape == (0, 30, 1)
