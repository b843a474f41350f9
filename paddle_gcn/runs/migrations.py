"""Turns the `config.json` of an older run into today's. No other file knows a format's number.

Each value that it adds states a rule that the run began with, so that the run keeps that rule.
"""

import re
from pathlib import PureWindowsPath
from typing import Any

Content = dict[str, Any]

_TABLE = re.compile(r"(?i)\.(csv|tsv|txt)(\.gz)?$")
# Older runs recorded these guesses only in the text of their notes.
_ENCODING_NOTE = re.compile(r"Note: (.+) is not UTF-8, and is read as (\w+);")
_LISTS_NOTE = re.compile(r"(?im): the labels are from .*\.(csv|tsv|txt)")
_UNREAD_COLUMNS_NOTE = re.compile(r"(?m): these columns are not read: (.*?)(?: and \S+ more)?$")
_COLUMNS_NOTE = re.compile(r": the ids are from (.+), and the labels from (.+)")

_FIGURES_OF_TASK = {
    "images": ["filters.png", "mistakes.png"],
    "nodes": ["predictions.csv", "embedding.png", "depth.png"],
}


def migrated(config: Content) -> Content:
    version = config["format_version"]
    migration_of_task = {"images": _images, "nodes": _nodes, "graphs": _graphs, "pixels": _pixels}
    if version >= 4 or config["task"] not in migration_of_task:
        return config
    config = config | {
        "files": config.get("files", declared_files(config["task"])),
        "is_usable_unfinished": version == 1,
        "loss_gets_user_units": False,
        "read_with": _with_encoding(config),
    }
    return migration_of_task[config["task"]](config, version)


def declared_files(task: object) -> list[str]:
    """What a run of format 1 or 2 may write, besides what all runs do. It did not list them."""
    return ["accuracy.png", "confusion.png", *_FIGURES_OF_TASK.get(str(task), [])]


def _with_encoding(config: Content) -> Content:
    """The stored schema, with the encoding that the run had guessed."""
    schema = dict(config.get("read_with", {}))
    guess = _ENCODING_NOTE.search("\n".join(config.get("notes", [])))
    if guess:
        schema.setdefault("encoding", guess[2])
    return schema


def _images(config: Content, version: int) -> Content:
    """Older image runs stored no columns, so their schemas leave those open."""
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
        if unread:  # Today's reader would take some of these columns as labels.
            schema["ignore_columns"] = [*schema.get("ignore_columns", []), *unread[1].split(", ")]
    has_format_2_rules = schema.pop("is_old", False) or version < 3
    if has_format_2_rules:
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
    """Older node runs stored no fill values, so each table's medians fill its missing values."""
    notes = config.get("notes", [])
    schema = config["read_with"] | {"decimal": "either", "edge_decimal": "either"}
    schema = _noted_columns(notes) | schema | _encodings(schema, notes)
    columns = config.get("columns")
    if columns is None:
        # A name such as a=b may be the category b of the column a, or a numeric column itself.
        names = config.get("feature_names") or []
        columns = dict.fromkeys(names) | _one_hot_columns(names)
    defaults = {"fields": {"weights": 1}}
    return defaults | config | {"read_with": schema, "columns": columns}


def _one_hot_columns(feature_names: list[str]) -> dict[str, list[str]]:
    """Format 2 stored no columns, but named each one-hot feature COLUMN=CATEGORY."""
    columns: dict[str, list[str]] = {}
    for name in feature_names:
        column, equals_sign, category = name.partition("=")
        if equals_sign:
            columns.setdefault(column, []).append(category)
    return columns


def _noted_columns(notes: list[str]) -> dict[str, str]:
    """The id and label columns that the run had guessed, which only a note records."""
    for note in notes:
        match = _COLUMNS_NOTE.search(note)
        if match:
            id_column, label_column = match.groups()
            if id_column == "the first column":
                id_column = ""
            return {"id_column": id_column, "label_column": label_column}
    return {}


def _encodings(schema: Content, notes: list[str]) -> dict[str, str | None]:
    """A given encoding applied to both tables, but a guess was made for each table."""
    guesses = filter(None, map(_ENCODING_NOTE.match, notes))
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
    node_features = config.get("feature_names") or []
    edge_features = config.get("edge_feature_names") or []
    return config | {"columns": _one_hot_columns([*node_features, *edge_features])}


def _pixels(config: Content, version: int) -> Content:
    """Older segmentation runs trained on the raw stored values, on the first file's pixel grid."""
    config = _with_shape_guesses(config)
    bands = {"raw": True, "shallow": True, "grid": "first"}
    schema = config["read_with"] | {"raw_labels": True}
    return config | {"bands": bands, "read_with": schema}


def _with_shape_guesses(config: Content) -> Content:
    """Only the notes kept the column and the encoding that were chosen for a file of shapes."""
    notes = "\n".join(config.get("notes", ()))
    labels = re.escape(str(config["read_with"].get("labels")))
    column = re.search(f"{labels}: the labels are from the column (.*); for another", notes)
    if column and config.get("legend"):
        legend = config["legend"] | {"column": column[1]}
        config = config | {"legend": legend}
    # GDAL read a Shapefile as Latin-1, unless its table declared a code page.
    highest_character = max("".join(config["class_names"]), default="")
    fits_latin_1 = highest_character <= "\xff"
    if fits_latin_1 and re.search(f"{labels} has no .cpg file", notes):
        schema = config["read_with"] | {"encoding": "latin-1"}
        config = config | {"read_with": schema}
    return config
