"""Networks take raw features, and scale them as the training data suggested."""

from typing import Any

import numpy as np
import paddle
from scipy import sparse

from ..ops.native import constant
from ..specs import Scaling


def choose_scaling(features: Any, allow_rows: bool) -> Scaling:
    """Rows that sum to 1 for bags of words; otherwise standardised columns, but for 0/1 ones."""
    if allow_rows and _is_bag_of_words(features):
        return Scaling("rows")
    if sparse.issparse(features):  # Subtracting a mean would fill it.
        peaks = _flat(abs(features).max(axis=0))
        return Scaling("columns", (0.0,) * len(peaks), tuple(np.where(peaks, peaks, 1).tolist()))
    is_flag = ((features == 0) | (features == 1)).all(axis=0)
    some = features if features.size < 1 << 26 else features[:: features.size >> 25]
    mean, std = some.mean(axis=0, dtype=float), some.std(axis=0, dtype=float)
    mean, std = np.where(is_flag, 0, mean), np.where(is_flag | (std == 0), 1, std)
    return Scaling("columns", tuple(mean.tolist()), tuple(std.tolist()))


def _is_bag_of_words(features: Any) -> bool:
    """Many columns, mostly 0, and so alike in size that none erases the others in a row's sum."""
    rows, columns = features.shape
    if columns < 32 or features.min() < 0 or not 0 < (features > 0).sum() < 0.25 * rows * columns:
        return False
    sums, peaks = _flat(features.sum(axis=0)), _flat(features.max(axis=0))
    return bool(
        sums.max() < 0.1 * sums.sum() and peaks.max() <= 100 * np.percentile(peaks[peaks > 0], 5)
    )


def _flat(values: Any) -> np.ndarray:
    return np.ravel(values.toarray() if sparse.issparse(values) else values).astype(float)


def scaled(x: Any, scaling: Scaling) -> Any:
    """x is a tensor or a sparse matrix."""
    if scaling.kind == "none":
        return x
    if sparse.issparse(x):
        if scaling.kind == "rows":
            return sparse.csr_array(
                sparse.diags_array(1 / _flat(abs(x).sum(axis=1)).clip(1e-12)) @ x
            )
        if not any(scaling.mean):
            return sparse.csr_array(x @ sparse.diags_array(1 / np.array(scaling.std)))
        x = paddle.to_tensor(x.toarray(), "float32")  # The network was trained on dense features.
    if scaling.kind == "rows":
        return x / x.abs().sum(axis=-1, keepdim=True).clip(1e-12)
    return (x - constant(np.array(scaling.mean), x)) / constant(np.array(scaling.std), x)
