"""What an example is. Each task is one folder, whose `task.py` has a class of the same name."""

import importlib
from typing import Any

# Each task with the command that trains it. The first task that holds a run opens it.
COMMANDS = {
    "superpixels": "train",
    "images": "train",
    "nodes": "train-nodes",
    "graphs": "train-graphs",
    "pixels": "train-pixels",
}


def task_named(name: str) -> Any:
    return getattr(importlib.import_module(f".{name}.task", __name__), name.capitalize())


def task_of(run: Any) -> Any:
    """The class for a `Run`."""
    config = run.read_config()
    for name in COMMANDS:
        if task_named(name).holds(run, config):
            return task_named(name)
    raise ValueError(f"{run.folder} holds a run of {config.task!r}, which this version lacks")
