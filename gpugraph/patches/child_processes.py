"""Carries the patches into the processes that `multiprocessing` spawns, which inherit no memory."""

from collections.abc import Callable
from typing import Any


class _CallWhenUnpickled:
    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return self._function, ()


def start_each_with(prepare: Callable[[], None]) -> None:
    """Has each child process call `prepare` before it imports the program."""
    from gpugraph.patches.restoring import when_imported

    def add_to_preparation(spawn: Any) -> None:
        get_data = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: get_data(name) | {"gpugraph": _CallWhenUnpickled(prepare)}

    # A spawned child unpickles this data and then imports the program. A fork server must not import it earlier.
    when_imported("multiprocessing.spawn", add_to_preparation)
    when_imported("multiprocessing.forkserver", lambda forkserver: forkserver.set_forkserver_preload([]))
