"""The argparse types that parse and check the values of flags."""

import argparse
import math
from collections.abc import Callable, Sequence
from typing import Any

from .specs import POOL


def _number(kind: type, allowed: Callable[[Any], bool], expected: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = None
        if value is None or not allowed(value):
            raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")
        return value

    return parse


count = _number(int, lambda value: value >= 1, "a whole number of at least 1")
width = _number(int, lambda value: value >= 0, "a whole number")
seed = _number(int, lambda value: 0 <= value < 2**31, "a whole number from 0 to 2147483647")
positive = _number(float, lambda value: 0 < value < math.inf, "a number above 0")
non_negative = _number(float, lambda value: 0 <= value < math.inf, "a number of at least 0")
share = _number(float, lambda value: 0 <= value < 1, "a number of at least 0 and below 1")


def stages(text: str) -> list[int | str]:
    """Parse a list of layers, such as 16,16,pool,32."""
    words = text.lower().replace(",", " ").split()
    if not words or not all(word == POOL or word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(
            f"expected widths and pool, as in 16,pool,32; got {text!r}"
        )
    return [word if word == POOL else int(word) for word in words]


class ClassWeights(argparse.Action):
    """`balanced`, or numbers with commas or spaces between them."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        words = " ".join(values or ()).lower().replace(",", " ").split()
        if words == ["balanced"]:
            setattr(namespace, self.dest, "balanced")
            return
        try:
            weights = list(map(non_negative, words))
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, f"{error}; or write balanced") from None
        setattr(namespace, self.dest, weights)
