"""`ImageData`, a labelled image data set, and the conversion of images to signals."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ...checks import as_array
from ...objectives import DEFAULT, objective_named

if TYPE_CHECKING:
    from .datasets import ImageSet


@dataclass(frozen=True)
class ImageData:
    """Images as `[n, H, W, C]` uint8, with labels that index `class_names`.

    Args:
        name: shown in the run's summary.
        train_images, test_images: `[n, H, W, C]` uint8.
        train_labels, test_labels: `[n]` integers, or see `objective`.
        class_names: a name for each label.
        are_digits: whether new images get MNIST's preprocessing: cropped, scaled and centred.
        source, read_with, notes: the path, the options and the guesses of a reader. A run keeps
            them.
        objective: "classification", "regression" or "multilabel". For the last two, the labels are
            `[examples, K]` numbers, NaN is a missing one, and `class_names` names the K columns.
        validation_images, validation_labels: optional. Without them, training holds out a twelfth
            of the training images.
        is_test_drawn, file_names: from a reader: whether it drew the test split, and the path of
            each training, validation and test image. They let a run recognize its examples.

    >>> images, labels = np.zeros((6, 4, 4, 1), np.uint8), np.arange(6) % 2
    >>> ImageData("mine", images[:4], labels[:4], images[4:], labels[4:], ["a", "b"]).name
    'mine'
    """

    name: str
    train_images: np.ndarray
    train_labels: np.ndarray
    test_images: np.ndarray
    test_labels: np.ndarray
    class_names: list[str]
    are_digits: bool = False
    source: str | None = None  # The path that it was read from, unless it has a known name.
    read_with: dict[str, Any] = field(default_factory=dict)  # The schema that it was read by.
    notes: list[str] = field(default_factory=list)  # What the reader assumed or left out.
    objective: str = DEFAULT
    validation_images: np.ndarray | None = None
    validation_labels: np.ndarray | None = None
    is_test_drawn: bool = False
    file_names: list[str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if (self.validation_images is None) != (self.validation_labels is None):
            raise ValueError(f"{self.name} needs both validation_images and validation_labels")
        shape = self.train_images.shape[1:]
        objective = objective_named(self.objective)(self.class_names)
        for split, (images, labels) in self.splits().items():
            if images.dtype != np.uint8 or images.ndim != 4 or images.shape[1:] != shape:
                raise ValueError(
                    f"{self.name} needs [n, H, W, C] uint8 images of one size, "
                    f"got {list(images.shape)} of {images.dtype}"
                )
            labels = objective.checked(self.name, labels, len(images))
            if not len(labels) or objective.strata(labels).min() < 0:
                raise ValueError(
                    f"{self.name} needs one or more examples in each split, and a label for each"
                )
            vars(self)[f"{split}_labels"] = labels

    def splits(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The images and labels of "train", of "validation" if there are any, and of "test"."""
        splits = {"train": (self.train_images, self.train_labels)}
        if self.validation_images is not None and self.validation_labels is not None:
            splits["validation"] = self.validation_images, self.validation_labels
        return splits | {"test": (self.test_images, self.test_labels)}

    @property
    def train_set(self) -> "ImageSet":
        """The training split as a `paddle.io.Dataset`, for `paddle.Model` and `DataLoader`.

        An item is an `[H·W, C]` float32 signal in 0..1 and its label: an int64 class, or `[K]`
        float32 targets for regression and multi-label.

        >>> signal, label = pg.load_images("mnist-5k").train_set[0]
        >>> signal.shape, label.shape
        ((784, 1), ())
        """
        return self._as_set(self.train_images, self.train_labels)

    @property
    def validation_set(self) -> "ImageSet | None":
        """The validation split in the form of `train_set`, or None if the data gives none."""
        split = self.splits().get("validation")
        if split is None:
            return None
        return self._as_set(*split)

    @property
    def test_set(self) -> "ImageSet":
        """The test split in the form of `train_set`."""
        return self._as_set(self.test_images, self.test_labels)

    def _as_set(self, images: np.ndarray, labels: np.ndarray) -> "ImageSet":
        from .datasets import ImageSet  # Reading images needs no Paddle, which is slow to import.

        dtype = np.int64 if objective_named(self.objective).has_classes else np.float32
        return ImageSet(images, labels.astype(dtype), to_signal)


def train_and_validation_images(data: ImageData) -> np.ndarray:
    """The training images, followed by the validation images."""
    if data.validation_images is None:
        return data.train_images
    return np.concatenate([data.train_images, data.validation_images])


def require_enough(source: object, targets: np.ndarray, objective: str, fewest: int) -> None:
    """Refuse data that is too small to split. Some class must have `fewest` examples."""
    kind = objective_named(objective)
    strata = kind.strata(targets)
    sizes = np.bincount(strata[strata >= 0], minlength=1)  # −1 marks a missing label.
    if kind.has_classes:
        min_strata = 2
        wanted = "two or more classes of three images each"
    else:
        min_strata = 1
        wanted = "more images"
    if np.count_nonzero(sizes) < min_strata or sizes.max() < fewest:
        raise ValueError(f"{source} is too small: give {wanted}")


def as_signal(images: Any) -> np.ndarray:
    """`[n, H, W, C]` images of bytes as the `[n, H·W, C]` floats in 0..1 that networks take.

    Pixels of any other type must be on the same scale, 0 to 255.

    Args:
        images: an array, or a list of `[H, W, C]` arrays.

    >>> as_signal(np.full((2, 28, 28, 1), 255, np.uint8)).shape
    (2, 784, 1)
    """
    images = as_array(images)
    shape = list(images.shape)
    if len(shape) != 4:
        hint = "; add the channels with images[..., None]" if len(shape) == 3 else ""
        raise ValueError(f"as_signal expects [n, H, W, C] images, got {shape}{hint}")
    count, height, width, channels = shape
    if height in (1, 3, 4) and channels > 4:
        raise ValueError(
            f"as_signal expects [n, H, W, C] images, and {shape} looks like [n, C, H, W]; "
            "pass images.transpose(0, 2, 3, 1)"
        )
    if images.dtype != np.uint8 and images.size:
        low = images.min()
        high = images.max()
        is_scaled = images.dtype.kind in "fb" and 0 < high <= 1
        if is_scaled or not 0 <= low <= high <= 255:
            raise ValueError(
                f"as_signal expects pixels from 0 to 255, got {images.dtype} from {low} to {high}; "
                "floats in 0..1 only need .reshape(n, H * W, C)"
            )
    return to_signal(images)


def to_signal(images: np.ndarray) -> np.ndarray:
    """`as_signal` without its checks."""
    count, height, width, channels = images.shape
    flat = images.reshape(count, height * width, channels)
    return np.multiply(flat, np.float32(1 / 255), dtype=np.float32)
