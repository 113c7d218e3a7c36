"""Runs a program in this process as `python` would, in the surroundings that a TF1 program expects."""

import builtins
import functools
import multiprocessing
import multiprocessing.spawn
import os
import pkgutil
import runpy
import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from typing import Any

from gpugraph.api import install_as_tensorflow

# The interpreter's own entry for -m. runpy's public functions take `__main__` away again when the code returns, which
# is too early for its threads and exit handlers.
_run_as_main: Callable[..., Any] = vars(runpy)["_run_module_as_main"]


class UnreadableScriptError(Exception):
    """The script named on the command line cannot be opened."""


def run_script(script: str, args: Sequence[str]) -> None:
    """Runs a source file, or a folder or zip file that has a `__main__.py`."""
    path = os.path.join(os.getcwd(), script)
    if pkgutil.get_importer(path) is not None:
        _run([script, *args], path, lambda main: _run_as_main("__main__", False))
        return
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise UnreadableScriptError(f"can't open file {path!r}: {error.strerror}") from None

    def execute(main: dict[str, Any]) -> None:
        main.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        exec(compile(source, path, "exec", dont_inherit=True), main)

    _run([script, *args], None if sys.flags.safe_path else os.path.dirname(os.path.realpath(path)), execute)


def run_module(module: str, args: Sequence[str]) -> None:
    """Runs a module, looking for it in the current folder first."""
    _run(["-m", *args], None if sys.flags.safe_path else os.getcwd(), lambda main: _run_as_main(module))


def _run(argv: list[str], folder: str | None, execute: Callable[[dict[str, Any]], object]) -> None:
    _prepare_process()
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        del sys.path[0]  # the launcher's folder
    if folder is not None:
        sys.path.insert(0, folder)
    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    try:
        execute(vars(main))
    except SystemExit as request:
        if job := sys.modules.get("gpugraph.distribute._job"):
            job.end_job_on_exit(request)
        raise
    except BaseException as error:
        _hide_own_frames(error.__traceback__)
        raise  # the interpreter picks the exit status, and dies by SIGINT after Ctrl-C


def _hide_own_frames(traceback: types.TracebackType | None) -> None:
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    report = sys.excepthook
    sys.excepthook = lambda kind, error, _: report(kind, error.with_traceback(traceback), traceback)


@functools.cache
def _prepare_process() -> None:
    install_as_tensorflow()
    # A spawned child unpickles this data and then imports the script. A fork server must not import it earlier.
    preparation_data = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**preparation_data(name), "gpugraph": _PreparesChild()}
    if sys.platform != "win32":
        multiprocessing.set_forkserver_preload([])


class _PreparesChild:
    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return _prepare_process, ()
