"""Older runs of pixels."""

import re
from typing import Any


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    """They learned stored values, on the grid of the first file."""
    bands = {"raw": True, "shallow": True, "grid": "first"}
    config = _with_shape_guesses(config)
    return config | {"bands": bands, "read_with": config["read_with"] | {"raw_labels": True}}


def _with_shape_guesses(config: dict[str, Any]) -> dict[str, Any]:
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
