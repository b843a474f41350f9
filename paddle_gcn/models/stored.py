"""What the classifiers share: each is built from a JSON description, which a run stores."""

from typing import Any, TypeVar

import numpy as np
import paddle
from paddle import Tensor

from ..layers.tracing import TakesGraph
from ..ops.stock import constant

Network = TypeVar("Network", bound="StoredNetwork")


class StoredNetwork(TakesGraph):
    """Subclasses define `_build`."""

    @classmethod
    def _from_architecture(cls: type[Network], architecture: dict[str, Any]) -> Network:
        network = cls.__new__(cls)
        paddle.nn.Layer.__init__(network)
        network._build(architecture)
        return network

    def _build(self, architecture: dict[str, Any]) -> None:
        raise NotImplementedError


def choose_scaling(features: np.ndarray, allow_rows: bool) -> dict[str, Any]:
    """Rows that sum to 1 for bags of words; otherwise standardised columns, but for 0/1 ones."""
    some = features[:: max(1, features.size >> 22)]
    if allow_rows and some.shape[1] >= 32 and some.min() >= 0 and (some > 0).mean() < 0.25:
        return {"kind": "rows"}
    is_flag = ((some == 0) | (some == 1)).all(axis=0)
    mean, std = some.mean(axis=0, dtype=float), some.std(axis=0, dtype=float)
    mean, std = np.where(is_flag, 0, mean), np.where(is_flag | (std == 0), 1, std)
    return {"kind": "columns", "mean": mean.tolist(), "std": std.tolist()}


def scaled(x: Tensor, scaling: dict[str, Any]) -> Tensor:
    if scaling["kind"] == "rows":
        return x / x.abs().sum(axis=-1, keepdim=True).clip(1e-12)
    return (x - constant(np.array(scaling["mean"]), x)) / constant(np.array(scaling["std"]), x)
