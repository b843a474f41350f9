"""Older runs of images."""

from typing import Any


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    schema = config["read_with"] | {"keeps_repeats": True}
    if version < 3:
        bands = config["architecture"]["shape"][2]
        schema |= {"is_old": True, "whites": [1, 255, 65535], "bands": bands}
    return config | {"validation": "drawn", "read_with": schema}
