"""What layers share without being told: Keras's settings, the counts behind default names, and the open calls."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gpugraph.framework.graph import GraphLocal
from gpugraph.networks.types import Condition
from gpugraph.variables.variable import Variable


@dataclass
class Settings:
    """The defaults that `tf.keras.backend` reads and sets, for the whole process."""

    epsilon: float = 1e-7
    floatx: str = "float32"
    data_format: str = "channels_last"
    initializes_variables: bool = True


SETTINGS = Settings()
NAME_COUNTS = GraphLocal[Counter[str]](Counter)
# The variables that `tf.keras.backend.get_session` will initialize, unless they have a value by then.
NEW_VARIABLES = GraphLocal[list[Variable]](list)


class _OpenCalls(threading.local):
    training: Condition | None = None


_calls = _OpenCalls()


def inherited_training() -> Condition | None:
    """The `training` argument of the innermost layer that is being called with one."""
    return _calls.training


@contextmanager
def training_scope(training: Condition | None) -> Iterator[None]:
    """Hand `training` down to the layers that are called in the block."""
    outer = _calls.training
    _calls.training = training
    try:
        yield
    finally:
        _calls.training = outer
