"""Checks of users' arguments."""

import os
from typing import Any

import numpy as np

PathLike = str | os.PathLike[str]


def require_count(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as an int, or raise if it is no whole number within the bounds."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    if maximum is not None and value > maximum:
        raise ValueError(f"{name} may be at most {maximum:,}, got {value}")
    return int(value)


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def require_rate(name: str, rate: float) -> float:
    if not 0 <= rate < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, got {rate!r}")
    return float(rate)


def as_array(values: Any) -> np.ndarray:
    """View a list, a NumPy array or a dense Paddle tensor as a NumPy array."""
    return np.asarray(values.numpy() if hasattr(values, "numpy") else values)


def refuse(options: dict[str, Any], reason: str) -> None:
    """Raise if any of the options was given. `reason` follows its name in the message."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(f"{name}= {reason}")
