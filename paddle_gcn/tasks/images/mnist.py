"""MNIST, Fashion-MNIST and the sample that ships with the package."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...checks import PathLike
from ...data.sources import candidate_folders, download, has_md5
from .data import ImageData
from .io.idx import find_idx_files, read_idx_pair

SAMPLE = "mnist-5k"

_DIGITS = list("0123456789")
_FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)


class _Source(NamedTuple):
    mirrors: tuple[str, ...]
    md5s: tuple[str, ...]
    class_names: list[str]
    first_labels: list[int]  # The two sets use the same file names. This tells them apart.


SOURCES = {
    "mnist": _Source(
        mirrors=(
            "https://dataset.bj.bcebos.com/mnist/",
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
        ),
        md5s=(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
        class_names=_DIGITS,
        first_labels=[5, 0, 4, 1, 9, 2, 1, 3, 1, 4],
    ),
    "fashion-mnist": _Source(
        mirrors=(
            "https://dataset.bj.bcebos.com/fashion_mnist/",
            "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/",
        ),
        md5s=(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        class_names=[
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ],
        first_labels=[9, 0, 0, 3, 0, 2, 7, 2, 5, 5],
    ),
}


def load_sample() -> ImageData:
    with np.load(Path(__file__).with_name("mnist_5k.npz")) as arrays:
        train = arrays["x_train"][..., None], arrays["y_train"].astype(np.int64)
        test = arrays["x_test"][..., None], arrays["y_test"].astype(np.int64)
    return ImageData(SAMPLE, *train, *test, _DIGITS, are_digits=True)


def load_named(name: str, data_dir: PathLike | None, offline: bool) -> ImageData | Path:
    """The data, or its folder if that holds another set under the same file names."""
    given = next(filter(None, map(find_idx_files, candidate_folders(data_dir, name))), None)
    paths = given or _fetched(name, offline)
    train = read_idx_pair(*paths[:2])
    test = read_idx_pair(*paths[2:])
    first_labels = train[1][:10].tolist()
    for other, source in SOURCES.items():
        if other != name and first_labels == source.first_labels:
            raise ValueError(f"{paths[0].parent} holds {other}, not {name}; pass dataset={other}")
    for path, (images, labels) in ((paths[0], train), (paths[2], test)):
        if images.shape[1:3] != (28, 28) or labels.max() > 9:
            raise ValueError(
                f"{path} is not {name}, which has 28×28 images in ten classes; "
                "pass its folder as dataset="
            )
    if given and first_labels != SOURCES[name].first_labels:
        return paths[0].parent
    return ImageData(name, *train, *test, SOURCES[name].class_names, are_digits=name == "mnist")


def _fetched(name: str, offline: bool) -> list[Path]:
    """The four files, from Paddle's cache or else from our own cache or a download."""
    source = SOURCES[name]
    paddle_cache = Path.home() / ".cache/paddle/dataset" / name
    paths = []
    for file, md5 in zip(_FILES, source.md5s, strict=True):
        # Paddle downloads straight to the final path, so its copy may be incomplete.
        if has_md5(paddle_cache / file, md5):
            paths.append(paddle_cache / file)
        else:
            paths.append(download(name, file, source.mirrors, md5, offline))
    return paths
