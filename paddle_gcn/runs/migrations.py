"""Turns the `config.json` of an older run into today's. No other file knows a format's number.

Each value that it adds states a rule that the run began with, so that the run keeps that rule.
"""

import re
from pathlib import PureWindowsPath
from typing import Any

Content = dict[str, Any]

_TABLE = re.compile(r"(?i)\.(csv|tsv|txt)(\.gz)?$")
# What only a note has kept.
_GUESSED_ENCODING = re.compile(r"Note: (.+) is not UTF-8, and is read as (\w+);")
_LISTS_NOTE = re.compile(r"(?im): the labels are from .*\.(csv|tsv|txt)")
_UNREAD_COLUMNS_NOTE = re.compile(r"(?m): these columns are not read: (.*?)(?: and \S+ more)?$")
_ROLES = re.compile(r": the ids are from (.+), and the labels from (.+)")

_FIGURES_OF_TASK = {
    "images": ["filters.png", "mistakes.png"],
    "nodes": ["predictions.csv", "embedding.png", "depth.png"],
}


def migrated(config: Content) -> Content:
    version = config["format_version"]
    of_task = {"images": _images, "nodes": _nodes, "graphs": _graphs, "pixels": _pixels}
    if version >= 4 or config["task"] not in of_task:
        return config
    config = config | {
        "files": config.get("files", declared_files(config["task"])),
        "is_usable_unfinished": version == 1,
        "loss_gets_user_units": False,
        "read_with": _with_encoding(config),
    }
    return of_task[config["task"]](config, version)


def declared_files(task: object) -> list[str]:
    """What a run of format 1 or 2 may write, besides what all runs do. It did not list them."""
    return ["accuracy.png", "confusion.png", *_FIGURES_OF_TASK.get(str(task), [])]


def _with_encoding(config: Content) -> Content:
    schema = dict(config.get("read_with", {}))
    guess = _GUESSED_ENCODING.search("\n".join(config.get("notes", [])))
    if guess:
        schema.setdefault("encoding", guess[2])
    return schema


def _images(config: Content, version: int) -> Content:
    """Their schemas leave the columns open, since they never stored them."""
    schema = dict(config["read_with"])
    notes = "\n".join(config.get("notes", []))
    layout = _layout(config.get("data_source"), notes)
    schema |= {"layout": layout, "keeps_repeats": True, "values": "stored"}
    if layout in ("lists", "pixel_table"):
        schema["decimal"] = "either"
    if layout == "pixel_table":
        schema["obeys_split_column"] = False
    if layout == "lists":
        schema["has_verbatim_tags"] = True
        unread = _UNREAD_COLUMNS_NOTE.search(notes)
        if unread:  # More names are known as those of labels now.
            schema["ignore_columns"] = [*schema.get("ignore_columns", []), *unread[1].split(", ")]
    if schema.pop("is_old", False) or version < 3:
        schema |= {
            "whites": [schema["white"]] if "white" in schema else [1, 255, 65535],
            "bands": config["architecture"]["shape"][2],
            "values": "pillow",
            "pixel_order": "interleaved",
            "validation_split": "ignored" if layout == "npz" else "only_as_test",
            "unnamed_split": "everything",
            "keeps_sums": True,
        }
    return config | {"validation": "drawn", "read_with": schema}


def _layout(source: str | None, notes: str) -> str | None:
    if source is None:
        return None
    if _LISTS_NOTE.search(notes):
        return "lists"
    if _TABLE.search(source):
        return "pixel_table"
    return "npz" if source.lower().endswith(".npz") else "folder"


def _nodes(config: Content, version: int) -> Content:
    """They stored no fill values, so each table's own medians fill its gaps."""
    notes = config.get("notes", [])
    schema = config["read_with"] | {"decimal": "either", "edge_decimal": "either"}
    schema = _noted_columns(notes) | schema | _encodings(schema, notes)
    columns = config.get("columns")
    if columns is None:
        # A name such as a=b may be a word of the column a, or a column of numbers itself.
        names = config.get("feature_names") or []
        columns = dict.fromkeys(names) | _one_hot_columns(names)
    return {"fields": {"weights": 1}} | config | {"read_with": schema, "columns": columns}


def _one_hot_columns(feature_names: list[str]) -> dict[str, list[str]]:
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


def _encodings(schema: Content, notes: list[str]) -> dict[str, str | None]:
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


def _graphs(config: Content, version: int) -> Content:
    if config.get("columns") is not None:
        return config
    names = [*(config.get("feature_names") or ()), *(config.get("edge_feature_names") or ())]
    return config | {"columns": _one_hot_columns(names)}


def _pixels(config: Content, version: int) -> Content:
    """They learned stored values, on the grid of the first file."""
    bands = {"raw": True, "shallow": True, "grid": "first"}
    config = _with_shape_guesses(config)
    return config | {"bands": bands, "read_with": config["read_with"] | {"raw_labels": True}}


def _with_shape_guesses(config: Content) -> Content:
    """Only the notes kept the column and the encoding that were chosen for a file of shapes."""
    notes = "\n".join(config.get("notes", ()))
    labels = re.escape(str(config["read_with"].get("labels")))
    column = re.search(f"{labels}: the labels are from the column (.*); for another", notes)
    if column and config.get("legend"):
        config = config | {"legend": config["legend"] | {"column": column[1]}}
    # GDAL took Latin-1, unless the table declared a code page.
    is_latin = max("".join(config["class_names"]), default="") <= "\xff"
    if is_latin and re.search(f"{labels} has no .cpg file", notes):
        config = config | {"read_with": config["read_with"] | {"encoding": "latin-1"}}
    return config
