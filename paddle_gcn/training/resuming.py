"""Checks that a stopped run resumes with the data and the code that it began with."""

from typing import Any

from ..runs.folder import METRICS
from ..runs.task import Task
from .options import Options


def resumed_data(task: Task, data: Any, options: Options) -> Any:
    """Check that the data is what the run began with, and return it as the network takes it."""
    run = task.run
    config = task.config
    is_finished = run.has(METRICS)
    if config.init:
        data = task.matched(data)
    if config.data_checksum is None and not is_finished:
        raise ValueError(f"{run.folder} has nothing to resume; train with overwrite=True")
    if data.objective != config.objective:
        raise ValueError(f"{run.folder} began with objective={config.objective}")
    if config.data_checksum is not None and not task.is_unchanged(data):
        raise ValueError(f"{data.name} is not the data that {run.folder} began with")
    if not is_finished:
        _require_same_code(task, options)
        task.remember_files(data)
    return data


def _require_same_code(task: Task, options: Options) -> None:
    """A run stores only the names of the user's code, so the user must pass that code again."""
    config = task.config
    began = f"{task.run.folder} began"
    if config.loss and task.objective.is_continuous and not config.loss_gets_user_units:
        raise ValueError(
            f"{began} when loss= got standardized targets, and it now gets them in your units; "
            "train again with overwrite=True"
        )
    if (config.loss is None) != (options.loss is None):
        loss = f"your own loss, {config.loss}" if config.loss else "the objective's loss"
        raise ValueError(f"{began} with {loss}; in Python, resume with the same loss=")
    if (config.optimizer is None) != (options.optimizer is None):
        optimizer = "your own optimizer" if config.optimizer else "the preset's optimizer"
        raise ValueError(f"{began} with {optimizer}; in Python, resume with the same optimizer=")
    if config.callbacks and options.callbacks is None:
        raise ValueError(
            f"{began} with the callbacks {', '.join(config.callbacks)}; in Python, resume with the "
            "same callbacks=, or with an empty list to go on without them"
        )
