"""The ids of a graph's nodes, and the row that each has in the node table."""

import numpy as np

from ....data.labels import label_text
from .source import Columns


class NodeIds:
    def __init__(self, nodes: Columns, column: int) -> None:
        import pandas

        texts = nodes.text(column)
        self.names: list[str] = texts.tolist()
        self._index = pandas.Index(texts, dtype=object)
        is_wrong = self._index.duplicated() | (texts == "")
        if is_wrong.any():
            row = is_wrong.argmax()
            problem = f"the id {texts[row]!r} is empty or repeated; give each node a unique id"
            raise nodes.table.error(nodes.lines[row], problem)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, text: str) -> bool:
        return text in self._index or label_text(text) in self._index

    def rows(self, texts: np.ndarray) -> np.ndarray:
        """The row of each id, or −1. A spreadsheet's 7.0 is the node 7."""
        import pandas

        codes, distinct = pandas.factorize(texts)
        rows = self._index.get_indexer(pandas.Index(distinct, dtype=object))
        respelled = [label_text(text) for text in distinct[rows < 0]]
        rows[rows < 0] = self._index.get_indexer(pandas.Index(respelled, dtype=object))
        if (rows < 0).any():  # Pasted text has other spaces, such as no-break ones.
            spaced = pandas.Index([_with_plain_spaces(name) for name in self.names], dtype=object)
            if spaced.is_unique:
                unmatched = list(map(_with_plain_spaces, distinct[rows < 0]))
                rows[rows < 0] = spaced.get_indexer(unmatched)
        return np.asarray(rows[codes], np.int64)

    def similar(self, text: str) -> str | None:
        """An id that differs only in letter case or leading zeros."""
        key = label_text(text).lstrip("0").casefold()
        return next((name for name in self.names if name.lstrip("0").casefold() == key), None)


def _with_plain_spaces(text: str) -> str:
    return " ".join(text.split())
