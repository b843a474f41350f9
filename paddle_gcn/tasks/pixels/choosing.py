"""Choose the network and the smoothing: by the kind of labels, unless validation is sure."""

import numpy as np

from .presets import Choice, PixelSpec

# λ. Points leave most of each field to the smoothing. A photo has one large object.
_FOR_POINTS, _FOR_SHAPES, _FOR_PHOTOS, _FOR_NUMBERS = 100.0, 30.0, 1000.0, 3.0
_FOR_THIN, _FOR_LARGE = 3.0, 300.0
_STANDARD_ERRORS, _FEWEST_GROUPS, _FEWEST_SHAPES = 3, 5, 3
_SMALL_BLOCK, _LARGE_BLOCK = 4, 32
# What a candidate must gain over the usual one, in balanced accuracy.
_OTHER_NETWORK = 0.06
_OTHER_SMOOTHING = 0.02
_LESS_SMOOTHING = 0.05  # Where the regions are large. A thin class would gain far more.
_FEW_BOUNDARIES = 0.15


def usual_choice(
    spec: PixelSpec, is_scattered: bool, is_measured: bool, smoothing: float | None
) -> Choice:
    """Regions help most between scattered labels. On polygons and strokes they overfit."""
    context = is_scattered if spec.layer == "auto" else spec.layer not in ("pixel", "texture")
    if smoothing is not None:
        strength = smoothing
    elif is_measured:
        strength = _FOR_NUMBERS
    elif spec.is_photo:
        strength = _FOR_PHOTOS
    else:
        strength = _FOR_POINTS if is_scattered else _FOR_SHAPES
    return Choice(context, strength, texture=spec.layer == "texture")


def candidates(spec: PixelSpec, is_fixed: bool) -> list[Choice]:
    """For one held-out set, with the usual one first.

    None smooths more than that: the inside of a polygon would always ask for it.
    """
    usual = spec.choice
    networks = [usual.context, not usual.context] if spec.layer == "auto" else [usual.context]
    strengths = [usual.spreading] if is_fixed else [usual.spreading, usual.spreading / 10, 0.0]
    return [Choice(each, strength, usual.texture) for each in networks for strength in strengths]


def strengths_for(usual: Choice, boundary_share: float) -> list[float]:
    """The λ to cross-validate, with the likeliest first.

    Strokes keep away from boundaries, so they do not show what smoothing gains there. Where the
    map's regions are large, strong smoothing comes first.
    """
    if boundary_share < _FEW_BOUNDARIES:
        return list(dict.fromkeys([_FOR_LARGE, usual.spreading, _FOR_THIN]))
    return [usual.spreading, _FOR_THIN, _FOR_LARGE]


def choose_by_folds(errors: dict[Choice, np.ndarray], classes: np.ndarray) -> Choice:
    """The lowest balanced error, after a handicap for each step away from the usual candidate."""
    usual = next(iter(errors))
    _, owners, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return usual
    handicap = _LESS_SMOOTHING if usual.spreading == _FOR_LARGE else _OTHER_SMOOTHING

    def handicapped(choice: Choice) -> float:
        error = np.mean(np.bincount(owners, errors[choice]) / sizes)
        error += _OTHER_NETWORK * (choice.texture != usual.texture)
        return error + handicap * (choice.spreading != usual.spreading)

    return min(errors, key=handicapped)


def choose(errors: dict[Choice, np.ndarray], shapes: np.ndarray, places: np.ndarray) -> Choice:
    """From the errors of the `candidates` at held-out pixels, with their shapes and places."""

    def best(choices: list[Choice], block: int) -> Choice:
        groups, kept = blocks(shapes, places, block), choices[0]
        for other in choices[1:]:
            gains = np.bincount(groups, errors[kept] - errors[other]) / np.bincount(groups)
            if len(gains) >= _FEWEST_GROUPS:
                doubt = _STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5
                kept = other if gains.mean() > doubt else kept
        return kept

    if len(np.unique(shapes)) < _FEWEST_SHAPES:  # A stroke or two can mislead along all its length.
        return next(iter(errors))
    # Pixels of one polygon are right or wrong together, so they count once against a network.
    networks = dict.fromkeys(choice.context for choice in errors)
    finalists = [best([c for c in errors if c.context == each], _SMALL_BLOCK) for each in networks]
    return best(finalists, _LARGE_BLOCK)


def blocks(shapes: np.ndarray, places: np.ndarray, side: int = _LARGE_BLOCK) -> np.ndarray:
    """A number for each part of a shape that lies in one square of that side."""
    return np.unique(np.c_[shapes, places // side], axis=0, return_inverse=True)[1].ravel()
