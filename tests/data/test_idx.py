import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import close, idx_bytes, write_idx

import paddle_gcn as pg


@pytest.mark.parametrize("folder", [".", "mnist", "MNIST/raw"])
@pytest.mark.parametrize("name", ["{}-{}-idx{}-ubyte.gz", "{}-{}-idx{}-ubyte", "{}-{}.idx{}-ubyte"])
def test_every_usual_layout_loads(folder, name):
    images = write_idx(Path("data", folder), name=name)
    data = pg.load_images("MNIST", data_dir="data")
    close(data.test_images[..., 0], images, 0)
    close(data.train_labels, np.arange(123) % 10, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>Not found</html>", "no IDX header"),
        (gzip.compress(idx_bytes(np.ones((123, 28, 28))))[:-20], "damaged"),
        (b"\0\0\x08\x03" + struct.pack(">3I", 2_000_000, 28, 28) + b"abc", "but 3 follow"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "header claims"),
        (idx_bytes(np.ones((100, 28, 28))), "100 images, but .* 123 labels"),
        (idx_bytes(np.ones((123, 9, 9))), "is not mnist"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(content, cause):
    write_idx(Path("data"))
    Path("data/train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=f"train-images.*{cause}"):
        pg.load_images(data_dir="data")


def test_a_missing_file_or_folder_is_no_reason_to_use_the_sample():
    write_idx(Path("data"))
    Path("data/t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(ValueError, match="no t10k-labels"):
        pg.load_images(data_dir="data")
    with pytest.raises(ValueError, match="dtaa does not exist"):
        pg.load_images(data_dir="dtaa")


def test_a_folder_of_idx_files_is_a_data_set_of_its_own():
    write_idx(Path("letters"), side=9)
    data = pg.load_images("letters")
    assert (data.name, data.test_images.shape, data.are_digits) == (
        "letters",
        (123, 9, 9, 1),
        False,
    )


def test_the_sample_is_balanced_and_its_splits_share_no_image(digits):
    assert np.bincount(digits.train_labels).tolist() == [400] * 10
    assert np.bincount(digits.test_labels).tolist() == [100] * 10
    assert not set(map(bytes, digits.train_images)) & set(map(bytes, digits.test_images))


def test_real_mnist_is_not_taken_for_fashion_mnist(real_data):
    assert pg.load_images("mnist", data_dir=real_data).test_labels[:4].tolist() == [7, 2, 1, 0]
    with pytest.raises(ValueError, match="holds mnist, not fashion-mnist"):
        pg.load_images("fashion-mnist", data_dir=real_data / "mnist")
