"""The declared causes of taking a slower way. Each occurrence is logged; GPUGRAPH_DEBUG=fallbacks prints the log."""

from __future__ import annotations

import enum
import logging
import sys
from typing import Protocol

from . import debug

LOGGER = logging.getLogger("gpugraph.fallbacks")
LOGGER.propagate = False  # a program that logs everything did not ask for these


class Cause(enum.Enum):
    """Why some instructions are not run in the fastest way."""

    HOST_OP = "the op runs in Python on the host"
    DYNAMIC_OP = "the op depends on more than its inputs' values, or its results' shapes depend on them"
    BACKEND = "the backend runs the op itself"
    DTYPE = "generated code lacks the dtype"
    UNTRACEABLE = "the JIT has no instruction for what the kernel does"
    FIXED_SIZES = "the op must be compiled anew for each set of shapes"
    LONG_LOOP = "the loop is too long to unroll"
    PYTHON_LOOP = "the loop cannot be rolled, so Python drives it"
    CACHE_FULL = "the cache of compiled segments is full"
    OUT_OF_MEMORY = "the compiled segment does not fit in memory"
    NO_COMPILER = "there is no C compiler"
    NOT_PREBUILT = "an installed library cannot be loaded"
    BUILD_FAILED = "generated code could not be built"
    NO_LIBJPEG = "Pillow has no shared libjpeg-turbo that can be called directly"
    NO_CUDNN = "there is no cuDNN"
    NO_ENGINE = "cuDNN has no quick engine that is repeatable, keeps the precision and fits in memory"
    CUDNN_FAILED = "cuDNN failed"
    NOT_VECTORIZED = "a dataset's function takes its elements one at a time"
    DENORMALS_KEPT = "denormals cannot be flushed on this platform"


class Node(Protocol):
    """The graph node at which a fallback happens."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> str: ...


def report(cause: Cause, detail: str = "", origin: Node | None = None) -> None:
    """Log a fallback. The record has the attributes `cause` and `origin`."""
    if debug.is_on(debug.Topic.FALLBACKS) and not LOGGER.handlers:
        LOGGER.addHandler(logging.StreamHandler(sys.stderr))
        LOGGER.setLevel(logging.INFO)
    where = f" at '{origin.name}' ({origin.type})" if origin else ""
    extra = {"cause": cause, "origin": origin}
    LOGGER.info("gpugraph falls back%s: %s%s", where, cause.value, detail and f" ({detail})", extra=extra)
