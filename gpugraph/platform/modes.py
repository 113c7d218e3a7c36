"""TF's switches between graph and eager mode. gpugraph is always in graph mode."""

from __future__ import annotations

import contextlib
from typing import NoReturn

from gpugraph.formats import protos
from gpugraph.framework.eager import executing_eagerly as executing_eagerly

EAGER_MODE = "Eager mode is"


def outside_scope(name: str, subject: str) -> str:
    """The message for a name that is left out on purpose. `subject` opens a sentence, as in "TPUs are"."""
    return f"gpugraph has no {name}. {subject} outside what gpugraph does: it builds graphs and runs them in Sessions."


def enable_eager_execution(
    config: protos.ConfigProto | None = None, device_policy: int | None = None, execution_mode: int | None = None
) -> NoReturn:
    """Raises NotImplementedError."""
    raise NotImplementedError(outside_scope("tf.enable_eager_execution", EAGER_MODE))


def enable_v2_behavior() -> NoReturn:
    """Raises NotImplementedError."""
    raise NotImplementedError(outside_scope("tf.enable_v2_behavior", EAGER_MODE))


def keep_v1_behavior() -> None:
    """Does nothing: `disable_eager_execution`, `disable_v2_behavior` and their kin ask for what is already so."""


def is_v2_enabled() -> bool:
    """Always False: control flow, shapes and `==` are those of TF1."""
    return False


def graph_mode() -> contextlib.AbstractContextManager[None]:
    """A block in graph mode, as all are."""
    return contextlib.nullcontext()


def output_all_intermediates(state: bool | None) -> None:
    """Does nothing: the intermediate values of TF1's control flow are always nodes of the graph."""
