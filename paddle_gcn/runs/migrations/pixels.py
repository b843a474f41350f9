"""Older runs of pixels."""

from typing import Any


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    """They learned stored values, on the grid of the first file."""
    bands = {"raw": True, "shallow": True, "grid": "first"}
    return config | {"bands": bands, "read_with": config["read_with"] | {"raw_labels": True}}
