"""Older runs of graphs."""

from typing import Any

from .nodes import one_hot_columns


def migrated(config: dict[str, Any], version: int) -> dict[str, Any]:
    if config.get("columns") is not None:
        return config
    names = [*(config.get("feature_names") or ()), *(config.get("edge_feature_names") or ())]
    return config | {"columns": one_hot_columns(names)}
