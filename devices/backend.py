"""What the executor needs from a device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from .kernels.registry import Namespace

LOCAL_TASK = "/job:localhost/replica:0/task:0"


class Backend(ABC):
    """One device of one Runtime."""

    kind: str  # "CPU" or "GPU"
    xp: Namespace
    array_type: type

    def __init__(self, index: int) -> None:
        self.index = index
        self.name = f"{LOCAL_TASK}/device:{self.kind}:{index}"

    @abstractmethod
    def as_outputs(self, result: Any) -> list[Any]:
        """What a kernel returned, as a list of arrays."""
