"""The IDX files of MNIST and its relatives."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from ....data.names import plain_name
from ....data.reading import MAX_BYTES
from ....notices import note

_FILE_KINDS = (("train", "images"), ("train", "labels"), ("t10k", "images"), ("t10k", "labels"))
_QMNIST_LABELS = bytes([0, 0, 12, 2])  # Rows of integers, with the class first.
_CHUNK_BYTES = 1 << 24


def find_idx_files(folder: Path) -> list[Path] | None:
    """Training images and labels, then test images and labels; None if there is none of them."""
    files = [path for path in sorted(folder.glob("[!.]*")) if path.is_file()]
    # Unzipping on Windows leaves each file in a folder of its own name.
    files += [path for path in sorted(folder.glob("*ubyte/*ubyte")) if path.is_file()]
    found = []
    for split, kind in _FILE_KINDS:
        ending = "imagesidx3ubyte" if kind == "images" else "labels(idx1ubyte|idx2int)"
        found.append([path for path in files if re.search(f"{split}{ending}$", _stem(path))])
    if not any(found):
        return None
    for paths, (split, kind) in zip(found, _FILE_KINDS, strict=True):
        if not paths:
            raise ValueError(f"{folder} holds IDX files, but no {split}-{kind} file; add it")
        if len(set(map(_stem, paths))) > 1:
            raise ValueError(f"{folder} holds several {split}-{kind} files; keep one set a folder")
    return [paths[0] for paths in found]


def _stem(path: Path) -> str:
    return plain_name(path.name).removesuffix("gz").replace("test", "t10k")


def read_idx_pair(images_path: Path, labels_path: Path) -> tuple[np.ndarray, np.ndarray]:
    images = _read(images_path, rank=3)
    labels = _read(labels_path, rank=1)
    if "emnist" in images_path.name.lower():
        note("EMNIST stores its images transposed, so they are turned upright")
        images = np.ascontiguousarray(images.transpose(0, 2, 1))
    if len(images) != len(labels):
        raise ValueError(
            f"{images_path} holds {len(images):,} images, "
            f"but {labels_path} holds {len(labels):,} labels"
        )
    return images[..., None], labels.astype(np.int64)


def _read(path: Path, rank: int) -> np.ndarray:
    with path.open("rb") as file:
        is_zipped = file.read(2) == b"\x1f\x8b"  # Browsers unzip a download and keep its name.
    try:
        with gzip.open(path) if is_zipped else path.open("rb") as stream:
            header = stream.read(4)
            item_size = 1
            if rank == 1 and header == _QMNIST_LABELS:
                rank = 2
                item_size = 4
            elif header != bytes([0, 0, 8, rank]):
                raise EOFError(f"it has no IDX header of {rank} dimensions")
            shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
            size = item_size * math.prod(shape)
            if not 0 < size <= MAX_BYTES:
                raise EOFError(f"its header claims {size:,} bytes, outside 1 to {MAX_BYTES:,}")
            # Read in chunks, so that a false header cannot make us allocate its size.
            content = bytearray()
            while len(content) <= size:
                chunk = stream.read(_CHUNK_BYTES)
                if not chunk:
                    break
                content += chunk
            if len(content) != size:
                raise EOFError(f"its header claims {size:,} bytes, but {len(content):,} follow")
    except (EOFError, gzip.BadGzipFile, zlib.error, struct.error) as error:
        raise ValueError(
            f"{path} is damaged or not an IDX file ({error}); download it again"
        ) from error
    if header == _QMNIST_LABELS:
        return np.frombuffer(content, ">i4").reshape(shape)[:, 0]
    return np.frombuffer(content, np.uint8).reshape(shape)
