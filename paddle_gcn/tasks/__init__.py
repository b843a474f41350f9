"""The tasks. Each is one folder, whose `task.py` has a `Task` class of the same name."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..runs.folder import Run
    from ..runs.task import Task

# Each task with the command that trains it. The first task that holds a run opens it.
COMMANDS = {
    "superpixels": "train",
    "images": "train",
    "nodes": "train-nodes",
    "graphs": "train-graphs",
    "pixels": "train-pixels",
}


def task_named(name: str) -> Any:
    """The `Task` subclass of that name. Its module, and so Paddle, is imported only now."""
    module = importlib.import_module(f".{name}.task", __name__)
    return getattr(module, name.capitalize())


def task_of(run: Run) -> type[Task]:
    """The task class that can open a run."""
    config = run.read_config()
    for name in COMMANDS:
        if task_named(name).holds(run, config):
            return task_named(name)
    raise ValueError(f"{run.folder} holds a run of {config.task!r}, which this version lacks")
