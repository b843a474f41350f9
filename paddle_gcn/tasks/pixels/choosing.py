"""Choose the network and the spreading: by the kind of labels, unless validation is sure."""

import numpy as np

from .presets import Choice, PixelSpec

# λ. Points leave most of each field to the spreading. A photo has few, large objects.
_FOR_POINTS, _FOR_SHAPES, _FOR_PHOTOS, _FOR_NUMBERS = 100.0, 30.0, 1000.0, 3.0
_STANDARD_ERRORS, _FEWEST_GROUPS, _FEWEST_SHAPES = 3, 5, 3
_SMALL_BLOCK, _LARGE_BLOCK = 4, 32


def usual_choice(spec: PixelSpec, is_scattered: bool, is_measured: bool) -> Choice:
    """Context is nearly everything between scattered labels, but it learns clumps by heart."""
    context = is_scattered if spec.layer == "auto" else spec.layer != "pixel"
    spreading = _FOR_PHOTOS if spec.is_photo else _FOR_POINTS if is_scattered else _FOR_SHAPES
    return Choice(context, _FOR_NUMBERS if is_measured else spreading)


def candidates(spec: PixelSpec) -> list[Choice]:
    """None spreads further than the usual one: the inside of a polygon would always ask for it."""
    usual = spec.choice
    networks = [usual.context, not usual.context] if spec.layer == "auto" else [usual.context]
    strengths = usual.spreading, usual.spreading / 10, 0.0
    return [Choice(context, strength) for context in networks for strength in strengths]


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
