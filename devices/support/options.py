"""The settings of a Runtime: ConfigProto as it crosses to the device layer, and when to compile."""

from __future__ import annotations

import enum
import os
from dataclasses import dataclass, field


class CompileMode(enum.Enum):
    """When the JIT is used."""

    OFF = "off"
    AUTO = "auto"
    ALWAYS = "always"

    @classmethod
    def from_environment(cls) -> CompileMode:
        """The mode that GPUGRAPH_COMPILE names."""
        name = os.environ.get("GPUGRAPH_COMPILE") or "auto"
        try:
            return cls(name)
        except ValueError:
            raise ValueError(f"GPUGRAPH_COMPILE is {name!r}; it must be off, auto or always.") from None


def switch_from_environment(name: str, default: bool = False) -> bool:
    """An environment variable that is true or false."""
    setting = os.environ.get(name, "").lower()
    if setting not in ("", "0", "1", "false", "true"):
        raise ValueError(f"{name} is {setting!r}; it must be true or false.")
    return setting in ("1", "true") if setting else default


@dataclass(frozen=True)
class Options:
    """What a Session asks of its devices."""

    cpu_count: int = 1
    max_gpus: int | None = None
    visible_device_list: str = ""
    memory_fraction: float = 0.0
    allow_growth: bool = False
    allow_soft_placement: bool = False
    log_device_placement: bool = False
    task: tuple[str, int] = ("localhost", 0)  # the job and task number by which requests may name this process
    threads: int = 0  # for one op; a Runtime takes 0 for the default
    mixed_precision: bool = False  # on accelerators
    exact: bool = False  # whether to compile only what gives the interpreter's bits
    compile_mode: CompileMode = field(default_factory=CompileMode.from_environment)
    tf32: bool = field(default_factory=lambda: switch_from_environment("GPUGRAPH_TF32"))  # for float32 products
    cudnn: bool = field(default_factory=lambda: switch_from_environment("GPUGRAPH_CUDNN", default=True))
