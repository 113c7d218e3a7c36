"""Carries the patches into the processes that `multiprocessing` spawns, which inherit no memory."""

import sys
from collections.abc import Callable


class _CallWhenUnpickled:
    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return self._function, ()


def start_each_with(prepare: Callable[[], None]) -> None:
    """Has each child process call `prepare` before it imports the program."""
    import multiprocessing.spawn

    # A spawned child unpickles this data and then imports the program. A fork server must not import it earlier.
    get_data = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: get_data(name) | {"gpugraph": _CallWhenUnpickled(prepare)}
    if sys.platform != "win32":
        multiprocessing.set_forkserver_preload([])
