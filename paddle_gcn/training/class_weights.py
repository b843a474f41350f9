"""Class weights for the loss, against class imbalance."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from ..checks import as_array
from ..notices import some_of
from ..objectives import objective_named

ClassWeights = Literal["balanced"] | tuple[float, ...]


def checked_class_weights(
    given: object, objective: str, class_names: Sequence[str]
) -> ClassWeights | None:
    """Check the user's `class_weights`, and put the numbers in the order of the classes."""
    if given is None:
        return None
    if not objective_named(objective).has_classes:
        raise ValueError(f"class_weights= is for classification, and not for {objective}")
    names = list(map(str, class_names))
    if isinstance(given, str):
        if given != "balanced":
            raise ValueError(f'class_weights= must be "balanced" or numbers, got {given!r}')
        return "balanced"
    wanted = f"a number for each of the {len(names):,} classes ({some_of(names)})"
    if isinstance(given, Mapping):
        by_name = {str(name): weight for name, weight in given.items()}
        if by_name.keys() != set(names):
            raise ValueError(f"class_weights= needs {wanted}, and has {some_of(list(by_name))}")
        given = [by_name[name] for name in names]
    weights = as_array(given)
    if weights.shape != (len(names),) or weights.dtype.kind not in "iuf":
        raise ValueError(f"class_weights= needs {wanted}, and has {weights.size:,} values")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("class_weights= must be finite, at least 0, and not all 0")
    return tuple(weights.astype(float).tolist())


def weights_for(class_weights: ClassWeights, labels: np.ndarray, num_classes: int) -> np.ndarray:
    """A weight for each class. Balanced weights are the inverse class frequencies.

    The weights are scaled to a mean of 1 over the training `labels`, so that their size does not
    act as a change of the learning rate.
    """
    if class_weights == "balanced":
        weights = 1 / np.bincount(labels, minlength=num_classes).clip(1)
    else:
        weights = np.array(class_weights)
    mean = weights[labels].mean()
    if not mean:
        raise ValueError("class_weights= gives 0 to every class that has training examples")
    return weights / mean
