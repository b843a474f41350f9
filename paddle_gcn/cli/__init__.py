"""The `paddle-gcn` command. A subcommand imports Paddle only once it runs."""

import argparse
import importlib
import io
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..notices import printable, wording
from ..tasks import COMMANDS
from .report import in_flags

__all__ = ["main"]

_REMEDY = re.compile(r"(?<=pass )\S+")  # Elsewhere in a note, `a=b` may be a user's feature.
_COMMANDS = {
    name: importlib.import_module(f".{name.replace('-', '_')}", __name__)
    for name in (*COMMANDS.values(), "paint", "evaluate", "predict", "export", "plot", "compare")
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="paddle-gcn", description="Graph convolution for PaddlePaddle.")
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
    usual = wording.set(lambda text: _REMEDY.sub(lambda said: in_flags(said[0], args), text))
    try:
        return int(_COMMANDS[args.command].run(args))
    except BrokenPipeError:  # As after `| head`.
        return 141
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        line = " ".join((str(error) or repr(error)).splitlines())
        print(f"paddle-gcn: error: {printable(in_flags(line, args))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(f"paddle-gcn: stopped; {getattr(args, 'advice', 'run it again')}", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    finally:
        wording.reset(usual)
