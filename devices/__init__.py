"""The device layer: places a Program on devices and runs it. The layers above use only the names here."""

from . import deadline, discovery, fallbacks, profiling, signals
from .cpu.arrays import philox
from .errors import INPUT_ERRORS, DeviceFailure, FailedPrecondition, OutOfRange, StepFailed
from .host import has_kernel, random_words, try_on_host
from .options import CompileMode, Options, switch_from_environment
from .program import Guard, Origin, Program, Step
from .runtime import Executable, Runtime
from .spec import DeviceSpec
from .world import World

__all__ = [
    "INPUT_ERRORS",
    "CompileMode",
    "DeviceFailure",
    "DeviceSpec",
    "Executable",
    "FailedPrecondition",
    "Guard",
    "Options",
    "Origin",
    "OutOfRange",
    "Program",
    "Runtime",
    "Step",
    "StepFailed",
    "World",
    "deadline",
    "discovery",
    "fallbacks",
    "has_kernel",
    "philox",
    "profiling",
    "random_words",
    "signals",
    "switch_from_environment",
    "try_on_host",
]
