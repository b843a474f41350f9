"""The texture network: an ensemble of small MLPs on the features of a `Pyramid`."""

from collections.abc import Callable

import numpy as np
import paddle
from paddle import Tensor

from ... import ops
from ...layers.dense import DenseLayer
from ...ops import planes
from ...ops.planes import Planes
from .pyramid import MAX_CHANNELS, Group, Pyramid, groups

_NEAR = 2.8  # The largest σ at which a local mean still describes the pixel itself.


class Member(paddle.nn.Layer):
    """One member of the ensemble: two dense layers on a subset of the features."""

    def __init__(self, is_chosen: np.ndarray, width: int) -> None:
        super().__init__()
        self.columns = np.flatnonzero(is_chosen)
        selection = np.eye(len(is_chosen), dtype=np.float32)[:, is_chosen]
        self.register_buffer("selection", paddle.to_tensor(selection), persistable=False)
        narrow = max(1, width // 2)
        self.first = DenseLayer(len(self.columns), narrow, activation="relu")
        self.second = DenseLayer(narrow, width, activation="relu")

    def forward(self, x: Tensor) -> Tensor:
        """`x` has the chosen columns, standardized."""
        return self.second(self.first(x))

    def folded(self, mean: Tensor, scale: Tensor) -> Callable[[Tensor], Tensor]:
        """`forward` for raw rows, with selection and standardization folded into its weights."""
        weight = scale.unsqueeze(1) * (self.selection @ self.first.weight)
        bias = self.first.bias - mean @ weight
        return lambda rows: self.second(ops.dense(rows, weight, bias, relu=True))


class Texture(paddle.nn.Layer):
    """The members of the ensemble, and the mean and scale that standardize their features.

    With a few scribbles, one cannot tell which features generalize to the rest of the scene. So the
    members train independently, each on a subset: the bands and their local means, the filter
    responses, both of those, or all features including the energies.
    """

    def __init__(self, num_signals: int, num_bands: int, width: int) -> None:
        super().__init__()
        self.channels = min(num_bands, MAX_CHANNELS)
        self.groups = [Group("mean", 0, num_signals), *groups(self.channels)]
        self.widths = [group.width for group in self.groups]
        is_near = [group.kind == "mean" and group.sigma <= _NEAR for group in self.groups]
        is_near_mean = np.repeat(is_near, self.widths)
        is_response = np.repeat([group.kind == "response" for group in self.groups], self.widths)
        subsets = is_near_mean, is_response, is_near_mean | is_response, np.ones_like(is_response)
        self.members = paddle.nn.LayerList([Member(subset, width) for subset in subsets])
        self.register_buffer("mean", paddle.zeros([sum(self.widths)]))
        self.register_buffer("scale", paddle.ones([sum(self.widths)]))

    def folded(self) -> Callable[[Tensor], Tensor]:
        """A function from raw rows to the mean of the members' hidden features.

        It uses the current weights. The output layer is linear, so this averages their logits.
        """
        members = [member.folded(self.mean, self.scale) for member in self.members]
        return lambda rows: paddle.add_n([member(rows) for member in members]) / len(members)


def features_at(signals: Planes, pyramid: Pyramid[Planes], rows: Planes, columns: Planes) -> Planes:
    """The `[n, F]` features of some pixels: their projected bands, then the pyramid's features."""
    unfiltered = planes.sampled(signals, rows, columns, 1)
    return planes.joined([unfiltered, *pyramid.at(rows, columns)])
