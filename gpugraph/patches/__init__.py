"""All that gpugraph changes in Python and in other libraries for the sake of TF1 programs. See docs/patches.md."""

import enum
import functools
import os
from collections.abc import Callable
from typing import NamedTuple

from gpugraph.patches import child_processes, import_aliases, old_numpy_aliases, tracebacks
from gpugraph.platform import logs

SWITCH = "GPUGRAPH_NO_PATCHES"


class Stage(enum.Enum):
    """When a patch is applied."""

    INSTALL = enum.auto()  # by `install_as_tensorflow`, and by the runner
    RUN = enum.auto()  # by the runner, before the program starts
    FAILURE = enum.auto()  # by the runner, as an exception leaves the program


class Patch(NamedTuple):
    """One change, under the name that switches it off."""

    name: str
    stage: Stage
    apply: Callable[[], None]


class UnknownPatchError(ValueError):
    """The switch names a patch that does not exist."""


PATCHES = (
    Patch("tensorflow", Stage.INSTALL, import_aliases.alias_tensorflow),
    Patch("horovod", Stage.INSTALL, import_aliases.alias_horovod),
    Patch("logging", Stage.INSTALL, logs.add_stderr_handler),
    Patch("numpy-names", Stage.INSTALL, old_numpy_aliases.restore_names),
    Patch("numpy-arguments", Stage.INSTALL, old_numpy_aliases.restore_arguments),
    Patch("numpy-methods", Stage.INSTALL, old_numpy_aliases.restore_methods),
    Patch("ragged-arrays", Stage.INSTALL, old_numpy_aliases.allow_ragged_arrays),
    Patch("multiprocessing", Stage.RUN, lambda: child_processes.start_each_with(prepare_for_program)),
    Patch("tracebacks", Stage.FAILURE, tracebacks.hide_runner_frames),
)

_applied: set[str] = set()


def install_as_tensorflow() -> None:
    """Makes `import tensorflow`, and its submodules, give gpugraph in this process, even if TensorFlow is installed.

    It also brings back what TF1 programs use of NumPy, such as `np.float`. GPUGRAPH_NO_PATCHES switches each off.
    """
    apply_patches(Stage.INSTALL)


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext gpugraph`: calls `install_as_tensorflow`."""
    install_as_tensorflow()


def prepare_for_program() -> None:
    """Patches a process in which the runner is about to start a program."""
    apply_patches(Stage.INSTALL)
    apply_patches(Stage.RUN)


def apply_patches(stage: Stage) -> None:
    """Applies the patches of a stage that are not switched off, each once in a process."""
    skipped = _switched_off() | _applied
    for patch in PATCHES:
        if patch.stage is stage and patch.name not in skipped:
            patch.apply()
            _applied.add(patch.name)


@functools.cache
def _switched_off() -> frozenset[str]:
    names = [patch.name for patch in PATCHES]
    given = frozenset(os.environ.get(SWITCH, "").replace(",", " ").split())
    if unknown := given - {"all", *names}:
        raise UnknownPatchError(f"{SWITCH} names {min(unknown)!r}. It takes 'all', or some of: {', '.join(names)}.")
    return frozenset(names) if "all" in given else given
