"""Turns the `config.json` of an older run into today's. No other file knows a format's number."""

from typing import Any

Content = dict[str, Any]


def migrated(config: Content) -> Content:
    if config["format_version"] < 4:
        config = _from_format_3(config)
    return config


def _from_format_3(config: Content) -> Content:
    """Each value states a rule that the run began with, so that it resumes under that rule."""
    config = config | {"loss_gets_user_units": False}
    if config["task"] == "images":
        config["validation"] = "drawn"
        config["read_with"] = config.get("read_with", {}) | {"keeps_repeats": True}
    return config
