"""A file that is listed or linked several times is one example, in one split."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....notices import note, some_of


class LabelledImages(NamedTuple):
    """The examples of one split."""

    pictures: np.ndarray | list  # An array of images, or a list of files, PIL images or arrays.
    targets: np.ndarray
    names: np.ndarray  # Each file's path inside the data set, or else each row's number.

    @property
    def has_files(self) -> bool:
        return bool(self.names.dtype == object)

    def take(self, examples: np.ndarray) -> "LabelledImages":
        if len(examples) == len(self.targets):
            return self
        if isinstance(self.pictures, np.ndarray):
            pictures = self.pictures[examples]
        else:
            pictures = [self.pictures[index] for index in examples]
        return LabelledImages(pictures, self.targets[examples], self.names[examples])


def without_duplicates(
    source: object, splits: list[LabelledImages], joins_labels: bool
) -> list[LabelledImages]:
    """Keep a file only in the last split that has it, so that no test image is trained on.

    With `joins_labels`, a file gets the labels of all its rows. Otherwise they must agree.
    """
    first_targets: dict[str, np.ndarray] = {}
    repeated = []
    result = []
    for split in reversed(splits):
        if not split.has_files:
            result.append(split)
            continue
        kept = []
        for index, picture in enumerate(split.pictures):
            target = split.targets[index : index + 1]  # A view, which fmax updates.
            first = first_targets.setdefault(os.path.realpath(picture), target)
            if first is target:
                kept.append(index)
                continue
            repeated.append(Path(picture).name)
            if joins_labels:
                np.fmax(first, target, out=first)
            elif not np.array_equal(first, target, equal_nan=True):
                raise ValueError(f"{source} has {picture} twice, with different labels; keep one")
        result.append(split.take(np.array(kept, int)))
    if repeated:
        names = list(dict.fromkeys(repeated))
        note(
            f"{source}: {len(names):,} images are listed twice or more, and count once, in the "
            f"last split that has them: {some_of(names, 5)}"
        )
    return result[::-1]
