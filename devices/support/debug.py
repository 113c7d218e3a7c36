"""GPUGRAPH_DEBUG, a list of the topics to show on stderr."""

from __future__ import annotations

import enum
import functools
import os
import sys


class Topic(enum.Enum):
    """What can be shown or checked."""

    IR = "ir"  # each Program as it is lowered, and after each pass that changes it
    TRACE = "trace"  # each trace of the JIT as it is recorded, and after each pass that changes it
    SOURCE = "source"  # the C or CUDA of each trace's loops, whether it is built or comes from a cache
    TIMINGS = "timings"  # the least time of each statement of a segment compiled for the CPU, once that is dropped
    FALLBACKS = "fallbacks"  # whatever takes a slower way, with the cause
    VERIFY = "verify"  # shows nothing, but checks the Program after each pass


def is_on(topic: Topic) -> bool:
    """Whether the user has asked for a topic. Raises ValueError if the variable names an unknown one."""
    return topic in _topics(os.environ.get("GPUGRAPH_DEBUG", ""))


def show(title: str, text: str) -> None:
    """Print a stage's result."""
    print(f"== {title}\n{text}", file=sys.stderr)


@functools.lru_cache(maxsize=1)
def _topics(setting: str) -> frozenset[Topic]:
    names = {name.strip() for name in setting.split(",")} - {""}
    known = [topic.value for topic in Topic]
    if unknown := names - {"all", *known}:
        raise ValueError(f"GPUGRAPH_DEBUG has {min(unknown)!r}; it must be all, or list some of {', '.join(known)}.")
    return frozenset(Topic if "all" in names else map(Topic, names))
