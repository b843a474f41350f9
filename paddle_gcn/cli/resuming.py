"""Compare a command line with a stored run, and write the command that resumes a run."""

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..data.reading import Reading, one_or_more

if TYPE_CHECKING:
    from ..runs.records import Config

# A run does not store these, so the command that resumes it must repeat them.
_MACHINE_FLAGS = ("data_dir", "offline", "threads", "device", "visualdl")


def given_reading(args: argparse.Namespace) -> Reading:
    """The reader's flags. They replace those of a resumed run, whose data must stay the same."""
    flags = {name: getattr(args, name, None) for name in Reading._fields if name != "objective"}
    flags["label_column"] = one_or_more(flags["label_column"])
    return Reading(**{name: value for name, value in flags.items() if value})


def given_data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The reader's flags that a resumed run cannot change."""
    flags = {name: getattr(args, name, None) for name in ("objective", "directed", "image_size")}
    return {name: value for name, value in flags.items() if value}


def require_same(config: "Config", given: dict[str, Any], subject: str) -> None:
    """Refuse a given option that differs from the stored one. `subject` begins the message."""
    stored_options = _stored_options(config)
    for name, value in given.items():
        if name == "init":
            value = str(Path(value).expanduser().resolve())
        elif name == "depths":
            value = sorted(set(value))
        stored = stored_options.get(name, value)
        comparable = list(stored) if isinstance(stored, tuple) else stored
        if value != comparable:
            raise ValueError(
                f"{subject} {name} {stored}, not {value}; drop that option, or start a new run"
            )


def _stored_options(config: "Config") -> dict[str, Any]:
    """A config as one flat dict, under the names of the options."""
    recipe = config.recipe
    stored = msgspec.to_builtins(config)
    stored |= stored["architecture"] | stored["recipe"]
    stored["augment"] = bool(recipe.warp or recipe.shift)
    stored["weight_decay"] = recipe.l2 or recipe.weight_decay
    if "shape" in stored:
        stored["image_size"] = max(stored["shape"][:2])
    return stored


def resume_command(args: argparse.Namespace, out: Path) -> str:
    """The command that resumes the run, quoted for this platform's shell."""
    program = ["paddle-gcn"] if shutil.which("paddle-gcn") else [sys.executable, "-m", "paddle_gcn"]
    words = [*program, args.command, "--resume", f"--out={out}"]
    for name in _MACHINE_FLAGS:
        flag = f"--{name.replace('_', '-')}"
        value = getattr(args, name, None)
        if value is True:
            words.append(flag)
        elif value and value != "cpu":
            words.append(f"{flag}={value}")
    if os.name == "nt":
        return " ".join(map(_quoted_for_cmd, words))
    return shlex.join(words)


def _quoted_for_cmd(word: str) -> str:
    """cmd.exe expands %NAME% even in quotes, and a backslash before a quote escapes it."""
    if not set(word) & set(" &|<>^(),;%"):
        return word
    quoted = []
    for piece in word.split("%"):
        trailing_backslashes = piece[len(piece.rstrip("\\")) :]
        quoted.append(f'"{piece}{trailing_backslashes}"')
    return "^%".join(quoted)
