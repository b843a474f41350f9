"""Networks take raw features, and scale them as the training data suggested."""

import numpy as np
from paddle import Tensor

from ..ops.stock import constant
from ..specs import Scaling


def choose_scaling(features: np.ndarray, allow_rows: bool) -> Scaling:
    """Rows that sum to 1 for bags of words; otherwise standardised columns, but for 0/1 ones."""
    some = features[:: max(1, features.size >> 22)]
    if allow_rows and some.shape[1] >= 32 and some.min() >= 0 and (some > 0).mean() < 0.25:
        return Scaling("rows")
    is_flag = ((some == 0) | (some == 1)).all(axis=0)
    mean, std = some.mean(axis=0, dtype=float), some.std(axis=0, dtype=float)
    mean, std = np.where(is_flag, 0, mean), np.where(is_flag | (std == 0), 1, std)
    return Scaling("columns", tuple(mean.tolist()), tuple(std.tolist()))


def scaled(x: Tensor, scaling: Scaling) -> Tensor:
    if scaling.kind == "none":
        return x
    if scaling.kind == "rows":
        return x / x.abs().sum(axis=-1, keepdim=True).clip(1e-12)
    return (x - constant(np.array(scaling.mean), x)) / constant(np.array(scaling.std), x)
