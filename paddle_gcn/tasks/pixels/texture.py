"""The network that sees texture: an ensemble of small MLPs on the features of a `Pyramid`."""

from collections.abc import Callable

import numpy as np
import paddle
from paddle import Tensor

from ... import ops
from ...layers.dense import DenseLayer
from ...ops import planes
from ...ops.planes import Planes
from .pyramid import MOST_CHANNELS, Group, Pyramid, groups

_NEAR = 2.8  # The largest σ of a mean that still says what the pixel itself is.


class Member(paddle.nn.Layer):
    """Two dense layers on the chosen columns of the features."""

    def __init__(self, is_chosen: np.ndarray, width: int) -> None:
        super().__init__()
        self.columns = np.flatnonzero(is_chosen)
        selection = np.eye(len(is_chosen), dtype=np.float32)[:, is_chosen]
        self.register_buffer("selection", paddle.to_tensor(selection), persistable=False)
        narrow = max(1, width // 2)
        self.first = DenseLayer(len(self.columns), narrow, activation="relu")
        self.second = DenseLayer(narrow, width, activation="relu")

    def forward(self, x: Tensor) -> Tensor:
        """Of the chosen columns, standardized."""
        return self.second(self.first(x))

    def folded(self, mean: Tensor, scale: Tensor) -> Callable[[Tensor], Tensor]:
        """The same of whole raw rows: the first layer selects and standardizes them too."""
        weight = scale.unsqueeze(1) * (self.selection @ self.first.weight)
        bias = self.first.bias - mean @ weight
        return lambda rows: self.second(ops.dense(rows, weight, bias, relu=True))


class Texture(paddle.nn.Layer):
    """Holds the members, and the mean and scale of their features.

    A few strokes do not show which features will hold elsewhere in the scene. So each member learns
    alone from one kind: the bands and their local means, the edges, both, or all with the energies.
    """

    def __init__(self, num_signals: int, num_bands: int, width: int) -> None:
        super().__init__()
        self.channels = min(num_bands, MOST_CHANNELS)
        self.groups = [Group("mean", 0, num_signals), *groups(self.channels)]
        self.widths = [group.width for group in self.groups]
        is_near = [group.kind == "mean" and group.sigma <= _NEAR for group in self.groups]
        is_near_mean = np.repeat(is_near, self.widths)
        is_response = np.repeat([group.kind == "response" for group in self.groups], self.widths)
        views = is_near_mean, is_response, is_near_mean | is_response, np.ones_like(is_response)
        self.members = paddle.nn.LayerList([Member(view, width) for view in views])
        self.register_buffer("mean", paddle.zeros([sum(self.widths)]))
        self.register_buffer("scale", paddle.ones([sum(self.widths)]))

    def folded(self) -> Callable[[Tensor], Tensor]:
        """From raw rows to the mean of the members' hidden rows, with the weights of now.

        After a linear layer, that is the mean of their outputs.
        """
        members = [member.folded(self.mean, self.scale) for member in self.members]
        return lambda rows: paddle.add_n([member(rows) for member in members]) / len(members)


def features_at(signals: Planes, pyramid: Pyramid[Planes], rows: Planes, columns: Planes) -> Planes:
    """`[n, F]`: some pixels of the `[H, W, C]` signals, and of their pyramid."""
    own = planes.sampled(signals, rows, columns, 1)
    return planes.joined([own, *pyramid.at(rows, columns)])
