"""Model selection: choose the network and λ, the strength of the Laplacian smoothing.

The kind of labels gives a default. Another candidate replaces it only if it is clearly better on
the validation pixels.
"""

import numpy as np

from .presets import Choice, PixelSpec

# The values of λ.
_FOR_POINTS = 100.0  # Points leave most of each field to the smoothing.
_FOR_SHAPES = 30.0
_FOR_PHOTOS = 1000.0  # Of one large object.
_FOR_REGRESSION = 3.0
_FOR_THIN = 3.0
_FOR_LARGE = 300.0
_FEW_BOUNDARIES = 0.15  # Below this `boundary_share`, the map's regions count as large.

# With one validation split, a candidate must win a paired test over blocks of pixels.
_STANDARD_ERRORS = 3
_MIN_BLOCKS = 5
_MIN_SHAPES = 3
_SMALL_BLOCK = 4
_LARGE_BLOCK = 32

# In cross-validation, a candidate must gain this much balanced accuracy over the default.
_GAIN_FOR_OTHER_NETWORK = 0.06
_GAIN_FOR_OTHER_SMOOTHING = 0.02
_GAIN_FOR_LESS_SMOOTHING = 0.05  # If the regions are large. A thin class would gain far more.


def default_choice(
    spec: PixelSpec, is_scattered: bool, is_regression: bool, smoothing: float | None
) -> Choice:
    """The context network helps most on point labels. On polygons and scribbles it overfits."""
    context = spec.layer not in ("pixel", "texture")
    if spec.layer == "auto":
        context = is_scattered
    if smoothing is not None:
        strength = smoothing
    elif is_regression:
        strength = _FOR_REGRESSION
    elif spec.is_photo:
        strength = _FOR_PHOTOS
    elif is_scattered:
        strength = _FOR_POINTS
    else:
        strength = _FOR_SHAPES
    return Choice(context, strength, texture=spec.layer == "texture")


def candidates(spec: PixelSpec, is_smoothing_fixed: bool) -> list[Choice]:
    """The candidates for one validation split, with the default first.

    None has a larger λ than the default, since pixels inside polygons would always favour it.
    """
    default = spec.choice
    contexts = [default.context]
    if spec.layer == "auto":
        contexts.append(not default.context)
    strengths = [default.spreading]
    if not is_smoothing_fixed:
        strengths += [default.spreading / 10, 0.0]
    return [
        Choice(context, strength, default.texture) for context in contexts for strength in strengths
    ]


def strengths_for(default: Choice, boundary_share: float) -> list[float]:
    """The values of λ to cross-validate, with the preferred one first.

    Scribbles avoid class boundaries, so they do not show what smoothing gains there. Strong
    smoothing is therefore preferred if the map's regions are large.
    """
    if boundary_share < _FEW_BOUNDARIES:
        return list(dict.fromkeys([_FOR_LARGE, default.spreading, _FOR_THIN]))
    return [default.spreading, _FOR_THIN, _FOR_LARGE]


def choose_by_folds(errors: dict[Choice, np.ndarray], classes: np.ndarray) -> Choice:
    """The candidate with the lowest balanced error, after penalties for leaving the first one."""
    default = next(iter(errors))
    _, class_of, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return default
    smoothing_penalty = _GAIN_FOR_OTHER_SMOOTHING
    if default.spreading == _FOR_LARGE:
        smoothing_penalty = _GAIN_FOR_LESS_SMOOTHING

    def penalized_error(choice: Choice) -> float:
        error = np.mean(np.bincount(class_of, errors[choice]) / sizes)
        if choice.texture != default.texture:
            error += _GAIN_FOR_OTHER_NETWORK
        if choice.spreading != default.spreading:
            error += smoothing_penalty
        return float(error)

    return min(errors, key=penalized_error)


def choose(errors: dict[Choice, np.ndarray], shapes: np.ndarray, positions: np.ndarray) -> Choice:
    """Choose among the `candidates`, by their errors at the pixels of one validation split."""

    def best_of(choices: list[Choice], block_side: int) -> Choice:
        block_of = blocks(shapes, positions, block_side)
        best = choices[0]
        for other in choices[1:]:
            gains = np.bincount(block_of, errors[best] - errors[other]) / np.bincount(block_of)
            if _is_significant(gains):
                best = other
        return best

    if len(np.unique(shapes)) < _MIN_SHAPES:  # A whole scribble can be unrepresentative.
        return next(iter(errors))
    finalists = []
    for context in dict.fromkeys(choice.context for choice in errors):
        of_network = [choice for choice in errors if choice.context == context]
        finalists.append(best_of(of_network, _SMALL_BLOCK))
    # A network's errors within one polygon are correlated, so networks compete on large blocks.
    return best_of(finalists, _LARGE_BLOCK)


def _is_significant(gains: np.ndarray) -> bool:
    if len(gains) < _MIN_BLOCKS:
        return False
    threshold = _STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > threshold)


def blocks(shapes: np.ndarray, positions: np.ndarray, side: int = _LARGE_BLOCK) -> np.ndarray:
    """The block index of each pixel. A block is the part of a shape in one square of that side."""
    _, block_of = np.unique(np.c_[shapes, positions // side], axis=0, return_inverse=True)
    return block_of.ravel()
