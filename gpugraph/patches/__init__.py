"""All that gpugraph changes in Python and in other libraries for the sake of TF1 programs. See docs/patches.md."""

import enum
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from gpugraph.patches import child_processes, import_aliases, tracebacks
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


def _from_table(name: str) -> Patch:
    return Patch(name, Stage.INSTALL, lambda: _restore(name))


def _restore(name: str) -> None:
    from gpugraph.patches import restoring

    restoring.restore(name)


def _answer_versions() -> None:
    from gpugraph.patches import versions

    versions.answer_metadata()
    _restore("versions")


def _accept_old_protos() -> None:
    from gpugraph.patches import old_protos

    old_protos.accept_old_modules()


def _rename_for_pickles() -> None:
    from gpugraph.patches import pickles

    if "tensorflow" in _applied:
        pickles.name_as_tensorflow()


PATCHES = (
    Patch("tensorflow", Stage.INSTALL, import_aliases.alias_tensorflow),
    Patch("horovod", Stage.INSTALL, import_aliases.alias_horovod),
    Patch("logging", Stage.INSTALL, logs.add_stderr_handler),
    Patch("versions", Stage.INSTALL, _answer_versions),
    _from_table("python"),
    _from_table("numpy-names"),
    _from_table("numpy-arguments"),
    _from_table("numpy-methods"),
    _from_table("ragged-arrays"),
    _from_table("one-element-arrays"),
    _from_table("scipy"),
    _from_table("pillow"),
    _from_table("libraries"),
    _from_table("keyword-only"),
    Patch("protobuf", Stage.INSTALL, _accept_old_protos),
    Patch("advice", Stage.INSTALL, tracebacks.add_advice),
    Patch("pickles", Stage.RUN, _rename_for_pickles),
    Patch("multiprocessing", Stage.RUN, lambda: child_processes.start_each_with(prepare_for_program)),
    Patch("tracebacks", Stage.FAILURE, tracebacks.hide_runner_frames),
)

_applied: set[str] = set()


def install_as_tensorflow() -> None:
    """Makes `import tensorflow`, and its submodules, give gpugraph in this process, even if TensorFlow is installed.

    It also brings back what TF1 programs use of old Python and libraries, such as `np.float`. See docs/patches.md.
    """
    apply_patches(Stage.INSTALL)


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext gpugraph`: calls `install_as_tensorflow`, and has advice follow a cell's error."""
    install_as_tensorflow()
    if "advice" in _applied and ipython is not None:
        ipython.events.register("post_run_cell", _advise_on_cell)


def _advise_on_cell(result: Any) -> None:
    tracebacks.advise(result.error_before_exec or result.error_in_exec)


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
