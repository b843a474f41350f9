"""Older runs of images. Their schemas leave the columns open, since they never stored them."""

import re
from typing import Any

_TABLE = re.compile(r"(?i)\.(csv|tsv|txt)(\.gz)?$")
_LISTS_NOTE = re.compile(r"(?im): the labels are from .*\.(csv|tsv|txt)")
_UNREAD_COLUMNS_NOTE = re.compile(r"(?m): these columns are not read: (.*?)(?: and \S+ more)?$")


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    schema = dict(config["read_with"])
    notes = "\n".join(config.get("notes", []))
    layout = _layout(config.get("data_source"), notes)
    schema |= {"layout": layout, "keeps_repeats": True}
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
