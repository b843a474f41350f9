"""A Gaussian pyramid of texture and edge features, from filters on the pixel grid."""

from typing import Generic, Literal, NamedTuple

from ...ops import planes
from ...ops.planes import Planes

MARGIN = 72  # The radius of the features' receptive field, in pixels.
ALIGNMENT = 8  # The cell size of the coarsest grid. A window must start at a multiple of it.
MAX_CHANNELS = 3

_BORDER = 32
_STEPS = 4
_RESPONSES = "difference", "gradient", "larger eigenvalue", "smaller eigenvalue"


class Group(NamedTuple):
    """Adjacent feature columns of one kind and scale. Dropout drops a group as a whole."""

    kind: Literal["mean", "response", "energy"]
    sigma: float  # Of the blur, in pixels.
    width: int


def groups(channels: int) -> list[Group]:
    """The feature groups of `Pyramid.at`, in its order."""

    def mean_and_responses(sigma: float) -> list[Group]:
        responses = [Group("response", sigma, channels) for _ in _RESPONSES]
        return [Group("mean", sigma, channels), *responses]

    def energies(sigma: float, num_scales: int) -> Group:
        """One column for each response of the finest `num_scales` scales."""
        return Group("energy", sigma, num_scales * len(_RESPONSES))

    full_grid = [*mean_and_responses(0.7), *mean_and_responses(1.4)]
    half_grid = [*mean_and_responses(2.8), energies(3.3, num_scales=3)]
    quarter_grid = [*mean_and_responses(5.6), energies(5.6, num_scales=3)]
    eighth_grid = [Group("mean", 11.2, channels), energies(11.2, num_scales=4)]
    return [*full_grid, *half_grid, *quarter_grid, *eighth_grid]


class Pyramid(Generic[Planes]):
    """Multi-scale features of `[H, W, C]` values. The `[H, W, 1]` `weights` are 1, or 0 in gaps.

    Each scale has the blurred values (the mean) and four responses: the difference of Gaussians,
    the gradient magnitude, and the two eigenvalues of the Hessian. An energy is the logarithm of
    the local mean magnitude of one response in the first channel.

    The blur is a normalized convolution: the weights are blurred with the values and divided out.
    So gaps and borders do not look like edges.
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
        """Blur to the next scale, and return its mean and responses. Their energies are kept."""
        before = _mean(self._signal)
        self._signal = planes.diffused(self._signal, steps)
        mean: Planes = _mean(self._signal)
        is_known: Planes = (self._signal[:, :, -1:] * 1e6).clip(0, 1)
        responses: list[Planes] = [mean - before, *planes.derivatives(mean, is_known)]
        magnitudes = abs(planes.joined([each[:, :, :1] for each in responses])) * self._weights
        earlier = self._weights if self._energies is None else self._energies
        self._energies = planes.joined([magnitudes, earlier])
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
    """Divide by the weights, which are the last channel."""
    return weighted[:, :, :-1] / weighted[:, :, -1:].clip(1e-6)


def _log_mean(weighted: Planes) -> Planes:
    return planes.namespace(weighted).log(_mean(weighted) + 1e-3)
