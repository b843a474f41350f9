"""Older runs of nodes. They stored no fill values, so each table's own medians fill its gaps."""

import re
from pathlib import PureWindowsPath
from typing import Any

_ROLES = re.compile(r": the ids are from (.+), and the labels from (.+)")
_GUESSED_ENCODING = re.compile(r"Note: (.+) is not UTF-8, and is read as (\w+);")


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    notes = config.get("notes", [])
    schema = config["read_with"] | {"decimal": "either", "edge_decimal": "either"}
    schema = _noted_columns(notes) | schema | _encodings(schema, notes)
    columns = config.get("columns")
    if columns is None:
        # A name such as a=b may be a word of the column a, or a column of numbers itself.
        names = config.get("feature_names") or []
        columns = dict.fromkeys(names) | one_hot_columns(names)
    return config | {"read_with": schema, "columns": columns}


def one_hot_columns(feature_names: list[str]) -> dict[str, list[str]]:
    """Format 2 kept no columns, and named each word's feature COLUMN=WORD."""
    columns: dict[str, list[str]] = {}
    for name in feature_names:
        column, sign, word = name.partition("=")
        if sign:
            columns.setdefault(column, []).append(word)
    return columns


def _noted_columns(notes: list[str]) -> dict[str, str]:
    """Columns that were guessed are only in a note."""
    roles = next(filter(None, map(_ROLES.search, notes)), None)
    if roles is None:
        return {}
    id_column = "" if roles[1] == "the first column" else roles[1]
    return {"id_column": id_column, "label_column": roles[2]}


def _encodings(schema: dict[str, Any], notes: list[str]) -> dict[str, str | None]:
    """A given encoding held for both tables, but each had its own guess."""
    guesses = filter(None, map(_GUESSED_ENCODING.match, notes))
    by_file = {_file_name(guess[1]): guess[2] for guess in guesses}
    if not by_file:
        return {"edge_encoding": schema.get("encoding")}
    return {
        "encoding": by_file.get(_file_name(schema.get("nodes", ""))),
        "edge_encoding": by_file.get(_file_name(schema.get("edges", ""))),
    }


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # It takes both kinds of slash.
