"""The `gpugraph` command."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence

from gpugraph.cli import runner
from gpugraph.platform import version

# Each is a module of this package with `main(argv) -> int`, imported only when it is called.
SUBCOMMANDS = {
    "check": "say whether programs or graphs will run, and what would stop them",
    "pip": "run `pip install`, with stand-ins for the TensorFlow that projects require",
    "inspect": "list the tensors of a checkpoint",
    "devices": "list the devices that a Session would use",
    "selftest": "check that each device computes correctly",
}

_USAGE = """\
usage: gpugraph SCRIPT [ARGS...]
       gpugraph -m MODULE [ARGS...]
       gpugraph COMMAND [ARGS...]

Runs a TensorFlow 1.x program as python would, with `import tensorflow` giving gpugraph.

commands:
{commands}

options:
  -h, --help     show this help
  -V, --version  show the version"""


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line and returns its exit status. Everything after the script's name is the script's."""
    match list(sys.argv[1:] if argv is None else argv):
        case ["-h" | "--help", *_]:
            print(_usage())
        case ["-V" | "--version", *_]:
            print(f"gpugraph {version.GPUGRAPH_VERSION} (TensorFlow {version.VERSION} API)")
        case [] | ["--"]:
            print(_usage(), file=sys.stderr)
            return 2
        case ["-m"]:
            return _refuse("-m needs the name of a module")
        case ["-m", module, *args]:
            return _run_program(runner.run_module, module, args)
        case [command, *args] if command in SUBCOMMANDS:
            return _run_subcommand(command, args)
        case [option, *_] if option.startswith("-") and option != "--":
            return _refuse(f"unknown option {option}; give Python's own as in `python -u -m gpugraph SCRIPT`")
        case ["--", script, *args] | [script, *args]:
            return _run_program(runner.run_script, script, args)
    return 0


def _run_program(run: Callable[[str, Sequence[str]], None], program: str, args: Sequence[str]) -> int:
    try:
        run(program, args)
    except runner.CannotStartError as error:
        return _refuse(str(error))
    return 0


def _run_subcommand(command: str, args: Sequence[str]) -> int:
    try:
        status = int(importlib.import_module(f"{__name__}.{command}").main(args))
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _usage() -> str:
    return _USAGE.format(commands="\n".join(f"  {name:<15}{summary}" for name, summary in SUBCOMMANDS.items()))


def _refuse(reason: str) -> int:
    print(f"gpugraph: {reason}", file=sys.stderr)
    return 2
