"""Runs a program in this process as `python` would, in the surroundings that a TF1 program expects."""

import builtins
import os
import pkgutil
import runpy
import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader

from gpugraph import patches

# The interpreter's own entry for -m. runpy's public functions take `__main__` away again when the code returns, which
# is too early for its threads and exit handlers.
_run_as_main: Callable[..., object] = vars(runpy)["_run_module_as_main"]


class CannotStartError(Exception):
    """The script cannot be opened, or a setting is wrong. None of the program has run."""


def run_script(script: str, args: Sequence[str]) -> None:
    """Runs a source file, or a directory or zip file that has a `__main__.py`."""
    path = os.path.join(os.getcwd(), script)
    if pkgutil.get_importer(path) is not None:
        _run([script, *args], path, lambda main: _run_as_main("__main__", False))
        return
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise CannotStartError(f"can't open file {path!r}: {error.strerror}") from None

    def execute(main: dict[str, object]) -> None:
        main.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        exec(compile(source, path, "exec", dont_inherit=True), main)

    _run([script, *args], None if sys.flags.safe_path else os.path.dirname(os.path.realpath(path)), execute)


def run_module(module: str, args: Sequence[str]) -> None:
    """Runs a module, looking for it in the current directory first."""
    directory = None if sys.flags.safe_path else os.getcwd()
    _run(["-m", *args], directory, lambda main: _run_as_main(_file_module(module)))


def _file_module(module: str) -> str:
    """TensorFlow's tools, such as `tensorflow.python.tools.freeze_graph`, have their files under other names."""
    if not module.startswith("tensorflow."):
        return module
    from gpugraph.api._inner import layout

    return layout.supplied().get(module.removeprefix("tensorflow."), {}).get("main", (module,))[0]


def _run(argv: list[str], directory: str | None, execute: Callable[[dict[str, object]], object]) -> None:
    try:
        patches.prepare_for_program()
    except patches.UnknownPatchError as error:
        raise CannotStartError(str(error)) from None
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        del sys.path[0]  # the launcher's directory
    if directory is not None:
        sys.path.insert(0, directory)
    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    try:
        execute(vars(main))
    except SystemExit as request:
        if job := sys.modules.get("gpugraph.distribute._job"):
            job.end_job_on_exit(request)
        raise
    except BaseException:
        patches.apply_patches(patches.Stage.FAILURE)
        raise  # the interpreter picks the exit status, and dies by SIGINT after Ctrl-C
