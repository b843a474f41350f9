"""Feature scaling. Networks take raw features, and scale them with statistics stored in the run."""

import numpy as np
import paddle
from paddle import Tensor
from scipy import sparse

from ..data.features import FeatureMatrix
from ..ops.native import constant
from ..specs import Scaling

_FEWEST_WORDS = 32  # Columns of a bag of words.


def choose_scaling(features: FeatureMatrix, allow_rows: bool) -> Scaling:
    """Normalise the rows of a bag of words. Otherwise standardise each column that is not 0/1."""
    if allow_rows and _is_bag_of_words(features):
        return Scaling("rows")
    if sparse.issparse(features):  # Subtracting a mean would make the matrix dense.
        maxima = _flat(abs(features).max(axis=0))
        divisors = np.where(maxima, maxima, 1)
        return Scaling("columns", (0.0,) * len(maxima), tuple(divisors.tolist()))

    is_binary = ((features == 0) | (features == 1)).all(axis=0)
    sample = features
    if features.size >= 1 << 26:  # Evenly spaced rows, with about 2²⁵ values, are enough.
        sample = features[:: features.size >> 25]
    mean = np.where(is_binary, 0, sample.mean(axis=0, dtype=float))
    std = sample.std(axis=0, dtype=float)
    std = np.where(is_binary | (std == 0), 1, std)
    return Scaling("columns", tuple(mean.tolist()), tuple(std.tolist()))


def _is_bag_of_words(features: FeatureMatrix) -> bool:
    """Many columns, mostly 0, of which none is large enough to dominate the sum of a row."""
    rows, columns = features.shape
    if columns < _FEWEST_WORDS or features.min() < 0:
        return False
    is_mostly_zero = 0 < (features > 0).sum() < 0.25 * rows * columns
    if not is_mostly_zero:
        return False
    sums = _flat(features.sum(axis=0))
    maxima = _flat(features.max(axis=0))
    have_similar_sums = sums.max() < 0.1 * sums.sum()
    have_similar_maxima = maxima.max() <= 100 * np.percentile(maxima[maxima > 0], 5)
    return bool(have_similar_sums and have_similar_maxima)


def _flat(values: np.ndarray | sparse.coo_array) -> np.ndarray:
    if isinstance(values, sparse.sparray | sparse.spmatrix):
        values = values.toarray()
    return np.ravel(values).astype(float)


def scaled(x: Tensor | sparse.csr_array, scaling: Scaling) -> Tensor | sparse.csr_array:
    """The scaled features. A sparse matrix stays sparse, unless a mean must be subtracted."""
    if scaling.kind == "none":
        return x
    if sparse.issparse(x):
        if scaling.kind == "rows":
            row_sums = _flat(abs(x).sum(axis=1)).clip(1e-12)
            return sparse.csr_array(sparse.diags_array(1 / row_sums) @ x)
        if not any(scaling.mean):
            return sparse.csr_array(x @ sparse.diags_array(1 / np.array(scaling.std)))
        x = paddle.to_tensor(x.toarray(), "float32")  # The network was trained on dense features.
    if scaling.kind == "rows":
        return x / x.abs().sum(axis=-1, keepdim=True).clip(1e-12)
    centred = x - constant(np.array(scaling.mean), x)
    return centred / constant(np.array(scaling.std), x)
