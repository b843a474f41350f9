"""Older runs of graphs."""

from typing import Any


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    return config
