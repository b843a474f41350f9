"""Turns a node table's columns into features. Categorical columns are one-hot encoded."""

from collections import Counter

import numpy as np
from scipy import sparse

from ....data.features import Kind, paired
from ....data.labels import label_text
from ....notices import note
from ..schema import NodeSchema
from .cell_lists import vectors
from .source import Columns

_MOST_DENSE = 1 << 26  # A matrix with more entries stays sparse, if over 90% of them are 0.


def read_features(
    nodes: Columns, candidates: list[int], schema: NodeSchema
) -> tuple[np.ndarray | sparse.csr_array | None, dict[str, Kind]]:
    """`[N, C]` features, and the kind of each column, with the categories that this table has."""
    table = nodes.table
    header = table.header
    wanted = schema.columns or {}
    feature_name = paired(header, wanted)
    fill_name = paired(header, schema.fill_values)
    blocks = []
    kinds: dict[str, Kind] = {}
    for column in candidates:
        title = header[column]
        if title not in feature_name:
            continue
        name = feature_name[title]
        if name in kinds:
            raise table.error(table.header_line, f"two columns are named {title}; rename one")
        kind = wanted[name]
        if isinstance(kind, list):
            block, kind = _one_hot(nodes.text(column))
        elif kind:
            block = sparse.coo_array(vectors(nodes, column, kind))
        else:
            fill_value = schema.fill_values.get(fill_name.get(title, title))
            block = sparse.coo_array(_filled(nodes, column, fill_value)[:, None])
        blocks.append(block)
        kinds[name] = kind
    if not kinds:
        return None, {}
    features = sparse.hstack(blocks, "csr", np.float32)
    size = features.shape[0] * features.shape[1]
    is_sparse = size > max(_MOST_DENSE, 10 * features.nnz)
    if is_sparse:
        return features, kinds
    return features.toarray(), kinds


def median(nodes: Columns, column: int) -> float:
    values = _numbers(nodes, column)
    known = values[~np.isnan(values)]
    if not len(known):
        table = nodes.table
        problem = f"the column {table.header[column]} is empty; fill it in"
        raise table.error(table.header_line, problem)
    return float(np.median(known))


def _numbers(nodes: Columns, column: int) -> np.ndarray:
    """A column's numbers, with NaN for missing values."""
    if column not in nodes.numbers:
        texts = nodes.text(column)
        table = nodes.table
        try:
            nodes.numbers[column] = table.parse(texts, nodes.lines, table.header[column])
        except ValueError as error:
            raise ValueError(f"{error}, or leave the column out with ignore_columns=") from None
    return nodes.numbers[column]


def _filled(nodes: Columns, column: int, fill_value: float | None) -> np.ndarray:
    values = _numbers(nodes, column)
    is_missing = np.isnan(values)
    if is_missing.any():
        if fill_value is None:
            fill_value = median(nodes, column)
        values = np.where(is_missing, fill_value, values)
        missing = f"{is_missing.sum():,} missing values in {nodes.table.header[column]}"
        note(f"{nodes.table.path.name}: {missing} are filled with the median, {fill_value:g}")
    return values.astype(np.float32)


def _one_hot(texts: np.ndarray) -> tuple[sparse.coo_array, list[str]]:
    """The one-hot block and its categories. Case is ignored, and an empty cell gives zeros."""
    words = {text: label_text(text) for text, _ in Counter(texts).most_common()}
    spellings: dict[str, str] = {}
    for word in words.values():
        spellings.setdefault(word.casefold(), word)
    keys = sorted(spellings.keys() - {""}) or [""]
    index_of_key = {key: index for index, key in enumerate(keys) if key}
    index_of_text = {text: index_of_key.get(word.casefold(), -1) for text, word in words.items()}
    indices = np.array([index_of_text[text] for text in texts])
    rows = np.flatnonzero(indices >= 0)
    ones = np.ones(len(rows), np.float32)
    block = sparse.coo_array((ones, (rows, indices[rows])), (len(texts), len(keys)))
    return block, [spellings[key] for key in keys]
