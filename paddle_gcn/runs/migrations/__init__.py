"""Turns the `config.json` of an older run into today's. No other code knows a format's number.

Each value that it adds states a rule that the run began with, so that the run keeps that rule.
"""

import re
from typing import Any

from . import graphs, images, nodes, pixels

Content = dict[str, Any]

_TASKS = {"images": images, "nodes": nodes, "graphs": graphs, "pixels": pixels}
_GUESSED_ENCODING = re.compile(r"is not UTF-8, and is read as (\w+);")


def migrated(config: Content) -> Content:
    version = config["format_version"]
    if version >= 4 or config["task"] not in _TASKS:
        return config
    config = config | {"loss_gets_user_units": False, "read_with": _with_encoding(config)}
    return _TASKS[config["task"]].migrated(config, version)


def _with_encoding(config: Content) -> Content:
    """Encodings were guessed, and a note kept the guess."""
    schema = dict(config.get("read_with", {}))
    guess = _GUESSED_ENCODING.search("\n".join(config.get("notes", [])))
    if guess:
        schema.setdefault("encoding", guess[1])
    return schema
