"""The device layer: places a Program on devices and runs it. The layers above use only the names here."""

from .backends import discovery
from .collectives import kernels as _collective_kernels  # noqa: F401 (registers them)
from .collectives.world import World
from .interpreter import profiling
from .ir.errors import INPUT_ERRORS, DeviceFailure, FailedPrecondition, OutOfRange, StepFailed
from .ir.program import Guard, Origin, Program, Step
from .kernels.host.arrays import philox
from .kernels.host.evaluation import has_kernel, random_words, try_on_host
from .passes.simplification import optimize
from .runtime.runtime import Executable, Runtime
from .support import deadline, fallbacks, signals
from .support.device_spec import DeviceSpec
from .support.options import CompileMode, Options, switch_from_environment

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
    "optimize",
    "philox",
    "profiling",
    "random_words",
    "signals",
    "switch_from_environment",
    "try_on_host",
]
