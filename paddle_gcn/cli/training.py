"""What the training commands share: the folder, resuming and the summary."""

import argparse
import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..data.reading import Reading, one_or_more
from ..reports import report_named
from ..tasks import task_of
from ..training.options import Options
from . import options, report

_OF_THIS_MACHINE = ("data_dir", "offline", "threads", "device", "visualdl")


class Command(NamedTuple):
    trainer: Any  # The task's `Trainer` class.
    options_type: type[Options]
    load: Callable[[], Any]  # The data of a new run.
    train: Callable[..., dict[str, Any]]
    trials: str
    files: str  # Those to see first. `{figure}` stands for the objective's.
    advice: Callable[[dict[str, Any]], dict[str, str]] = lambda metrics: {}  # More of the summary.


def run_training(args: argparse.Namespace, command: Command) -> int:
    from ..runs import ranks
    from ..runs.claiming import new_folder, require_free
    from ..runs.folder import CONFIG, METRICS, Run

    if args.resume and (args.out is None or args.overwrite):
        raise ValueError("--resume needs --out RUN, and cannot go with --overwrite")
    given = options.given_options(args, command.options_type)
    task_name = command.trainer.task_type.name
    model = args.model
    if args.resume and (run := Run(args.out).latest()).has(CONFIG):
        run.read_config(task=task_name)
        config = (task := task_of(run).open(run)).config
        _require_same(
            config,
            given | _given_data_options(args),
            f"{args.out} began with",
        )
        data = task.load(args.dataset or config.data, _given_reading(args))
    elif args.resume and not (args.dataset or getattr(args, "nodes", None)):
        raise ValueError(f"{args.out} holds no run to resume; check the path, or drop --resume")
    else:
        if args.out is not None:
            require_free(Run(args.out), args.overwrite)
        if args.init is not None:
            (run := Run(args.init).whole()).read_config(task=task_name)
            earlier = task_of(run).open(run).config
            fixed = {name: given[name] for name in given.keys() & {"model", "graph", "readout"}}
            _require_same(earlier, fixed, f"{args.init} has")
            model = earlier.model
        data = command.load()
    model = model or command.trainer.default_model(data, command.options_type(**given))
    out = Path(args.out) if args.out else new_folder(Path("runs"), f"{data.name}-{model}")
    try:
        metrics = command.train(data, out, **given)
    except KeyboardInterrupt:
        if Run(out).latest().has(CONFIG) and not Run(out).latest().has(METRICS):
            args.advice = f"to resume, run: {_resume_command(args, out)}"
        raise
    finally:
        with contextlib.suppress(OSError):
            if args.out is None:
                out.rmdir()  # Only if the run left nothing.
    if ranks.rank() == 0:
        files = command.files.format(figure=report_named(metrics["objective"]).figure)
        more = command.advice(metrics) | {"Run folder": f"{out} (see {files})"}
        report.summary(metrics, task_name, command.trials, more)
    return 0


def _given_reading(args: argparse.Namespace) -> Reading:
    """The reader's flags. They replace a resumed run's own, and the data must then be the same."""
    flags = {name: getattr(args, name, None) for name in Reading._fields if name != "objective"}
    flags["label_column"] = one_or_more(flags["label_column"])
    return Reading(**{name: value for name, value in flags.items() if value})


def _given_data_options(args: argparse.Namespace) -> dict[str, Any]:
    flags = {name: getattr(args, name, None) for name in ("objective", "directed", "image_size")}
    return {name: value for name, value in flags.items() if value}


def _require_same(config: Any, given: dict[str, Any], subject: str) -> None:
    stored = msgspec.to_builtins(config)
    stored |= (
        stored["architecture"]
        | stored["recipe"]
        | {"augment": bool(config.recipe.warp or config.recipe.shift)}
    )
    stored["weight_decay"] = config.recipe.l2 or config.recipe.weight_decay
    if "shape" in stored:
        stored["image_size"] = max(stored["shape"][:2])
    for name, value in given.items():
        value = str(Path(value).expanduser().resolve()) if name == "init" else value
        value = sorted(set(value)) if name == "depths" else value
        had = stored.get(name, value)
        if value != (list(had) if isinstance(had, tuple) else had):
            raise ValueError(
                f"{subject} {name} {had}, not {value}; drop that option, or start a new run"
            )


def _resume_command(args: argparse.Namespace, out: Path) -> str:
    """It runs as printed, in this shell."""
    program = ["paddle-gcn"] if shutil.which("paddle-gcn") else [sys.executable, "-m", "paddle_gcn"]
    words = [*program, args.command, "--resume", f"--out={out}"]
    for name in _OF_THIS_MACHINE:
        flag = f"--{name.replace('_', '-')}"
        value = getattr(args, name, None)
        if value and value != "cpu":
            words.append(flag if value is True else f"{flag}={value}")
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(map(_quoted_for_cmd, words))


def _quoted_for_cmd(word: str) -> str:
    """cmd.exe expands %NAME% even in quotes, and a backslash before a quote escapes it."""
    if not set(word) & set(" &|<>^(),;%"):
        return word
    parts = (part + "\\" * (len(part) - len(part.rstrip("\\"))) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
