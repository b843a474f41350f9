"""The `paddle-gcn` command.

Each subcommand is a module of this folder with `add_arguments(parser)` and `run(args)`. Its
docstring is its line in `--help`. It imports Paddle only inside `run`, so that `--help` is quick.
"""

import argparse
import importlib
import io
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..notices import wording
from ..tasks import COMMANDS
from .report import in_flags, print_error

__all__ = ["main"]

# A note suggests an option after the word "pass". Elsewhere in it, `a=b` may be a user's feature.
_SUGGESTED_OPTION = re.compile(r"(?<=pass )\S+")
_DESCRIPTION = (
    "Graph convolutional networks for PaddlePaddle: image, node and graph classification, semantic "
    "segmentation, regression and multi-label classification."
)
_COMMANDS = {
    name: importlib.import_module(f".{name.replace('-', '_')}", __name__)
    for name in (*COMMANDS.values(), "paint", "evaluate", "predict", "export", "plot", "compare")
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="paddle-gcn", description=_DESCRIPTION)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = module.__doc__
        # An abbreviated flag would stop working once a later release added a similar one.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can print Chinese.
    args = parser().parse_args(argv)
    command = _COMMANDS[args.command]

    def suggest_flags(note: str) -> str:
        return _SUGGESTED_OPTION.sub(lambda match: in_flags(match[0], args), note)

    token = wording.set(suggest_flags)
    try:
        return int(command.run(args))
    except BrokenPipeError:  # The reader has closed the pipe, as `| head` does.
        return 141
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        message = str(error) or repr(error)
        print_error(" ".join(message.splitlines()), args)
        return 2
    except KeyboardInterrupt as interrupt:
        advice = getattr(args, "advice", "run it again")
        print(f"paddle-gcn: stopped; {advice}", file=sys.stderr)
        signal_number = interrupt.args[0] if interrupt.args else signal.SIGINT
        return 128 + signal_number
    finally:
        wording.reset(token)
