"""Texture and edges at several scales, from filters on the pixel grid and on coarser grids."""

from typing import Generic, Literal, NamedTuple

from ...ops import planes
from ...ops.planes import Planes

MARGIN = 72  # How far a feature looks, in pixels.
LATTICE = 8  # The cell of the coarsest grid. A window must start on it.
MOST_CHANNELS = 3

_BORDER = 32
_STEPS = 4
_RESPONSES = "difference", "gradient", "larger eigenvalue", "smaller eigenvalue"


class Group(NamedTuple):
    """Some neighbouring columns of the features."""

    kind: Literal["mean", "response", "energy"]
    sigma: float  # Of the blur, in pixels.
    width: int


def groups(channels: int) -> list[Group]:
    """What `Pyramid.at` gives, in its order."""

    def at_scale(sigma: float) -> list[Group]:
        responses = [Group("response", sigma, channels) for _ in _RESPONSES]
        return [Group("mean", sigma, channels), *responses]

    energies = len(_RESPONSES)
    return [
        *at_scale(0.7),
        *at_scale(1.4),
        *at_scale(2.8),
        Group("energy", 3.3, 3 * energies),
        *at_scale(5.6),
        Group("energy", 5.6, 3 * energies),
        Group("mean", 11.2, channels),
        Group("energy", 11.2, 4 * energies),
    ]


class Pyramid(Generic[Planes]):
    """The features of `[H, W, C]` values, where `[H, W, 1]` `weights` are 1, and not where 0.

    At each scale they are the blurred values, their difference from the scale before, the length of
    their gradient, and the eigenvalues of their Hessian. An energy is the logarithm of the local
    mean size of one of those responses in the first channel.

    The weights are blurred along with the values and divided out, so gaps and borders make no edge.
    """

    def __init__(self, values: Planes, weights: Planes) -> None:
        self._energies: Planes | None = None
        self._signal: Planes = planes.padded(planes.joined([values * weights, weights]), _BORDER)
        self._weights: Planes = self._signal[:, :, -1:]
        finest = [*self._blur(steps=1), *self._blur(_STEPS)]
        self._coarsen()
        half = self._blur(_STEPS)
        half.append(_log_mean(planes.diffused(self._energies, 3)))
        self._coarsen()
        energies = _log_mean(self._energies)
        quarter: list[Planes] = [*self._blur(_STEPS), energies]
        self._coarsen()
        eighth = [_mean(planes.diffused(self._signal, _STEPS)), _log_mean(self._energies)]
        levels: list[list[Planes]] = [finest, half, quarter, eighth]
        self._levels: list[Planes] = [planes.joined_by_pixel(level) for level in levels]
        del self._signal, self._weights, self._energies

    def _blur(self, steps: int) -> list[Planes]:
        """The next scale's mean and responses. Their sizes join the energies."""
        before = _mean(self._signal)
        self._signal = planes.diffused(self._signal, steps)
        mean: Planes = _mean(self._signal)
        is_known: Planes = (self._signal[:, :, -1:] * 1e6).clip(0, 1)
        responses: list[Planes] = [mean - before, *planes.derivatives(mean, is_known)]
        sizes = abs(planes.joined([each[:, :, :1] for each in responses])) * self._weights
        earlier = self._weights if self._energies is None else self._energies
        self._energies = planes.joined([sizes, earlier])
        return [mean, *responses]

    def _coarsen(self) -> None:
        self._signal = planes.coarsened(self._signal)
        self._weights = planes.coarsened(self._weights)
        self._energies = planes.diffused(planes.coarsened(self._energies), _STEPS)

    @property
    def nbytes(self) -> int:
        return sum(level.nbytes for level in self._levels)

    def at(self, rows: Planes, columns: Planes) -> list[Planes]:
        """The `[n, F]` features of some pixels, from each grid."""
        return [
            planes.sampled(level, rows + _BORDER, columns + _BORDER, 2**number)
            for number, level in enumerate(self._levels)
        ]


def _mean(weighted: Planes) -> Planes:
    """The last channel holds the weights."""
    return weighted[:, :, :-1] / weighted[:, :, -1:].clip(1e-6)


def _log_mean(weighted: Planes) -> Planes:
    return planes.namespace(weighted).log(_mean(weighted) + 1e-3)
