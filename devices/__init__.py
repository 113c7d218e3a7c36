"""The device layer: places a Program on devices and runs it.

The layers above use the names here, and `kernels`, whose arithmetic on sizes the shape rules share.
"""

from .backends import discovery
from .backends.cpu.backend import CpuBackend
from .backends.cpu.strings import is_known_to_hold_bytes
from .collectives import kernels as _collective_kernels  # noqa: F401 (registers them)
from .collectives.world import World
from .interpreter import profiling
from .ir import serialization
from .ir.dtypes import is_plain_data
from .ir.editor import ProgramEditor
from .ir.errors import INPUT_ERRORS, Aborted, Cancelled, DeviceFailure, FailedPrecondition, OpFailed, OutOfRange
from .ir.program import (
    STATIC_SHAPES,
    Apply,
    Attr,
    Call,
    Effects,
    Guard,
    HostCall,
    Instruction,
    Origin,
    Program,
    Read,
    While,
)
from .kernels.host.arrays import philox
from .kernels.host.evaluation import has_kernel, random_words, try_on_host
from .kernels.host.twins import twinned
from .kernels.random.sampling import RandomState, reservations
from .kernels.registry import Namespace, Need, host_kernel
from .kernels.resources import Resources
from .passes.gradient_idioms import is_never_stretched
from .passes.pipeline import simplify
from .runtime.executable import Executable
from .runtime.runtime import Runtime
from .support import collector, deadline, denormals, fallbacks, lookahead, signals
from .support.device_spec import DeviceSpec
from .support.options import CompileMode, Options, switch_from_environment
from .support.threads import usable_cores

__all__ = [
    "INPUT_ERRORS",
    "STATIC_SHAPES",
    "Aborted",
    "Apply",
    "Attr",
    "Call",
    "Cancelled",
    "CompileMode",
    "CpuBackend",
    "DeviceFailure",
    "DeviceSpec",
    "Effects",
    "Executable",
    "FailedPrecondition",
    "Guard",
    "HostCall",
    "Instruction",
    "Namespace",
    "Need",
    "OpFailed",
    "Options",
    "Origin",
    "OutOfRange",
    "Program",
    "ProgramEditor",
    "RandomState",
    "Read",
    "Resources",
    "Runtime",
    "While",
    "World",
    "collector",
    "deadline",
    "denormals",
    "discovery",
    "fallbacks",
    "has_kernel",
    "host_kernel",
    "is_known_to_hold_bytes",
    "is_never_stretched",
    "is_plain_data",
    "lookahead",
    "philox",
    "profiling",
    "random_words",
    "reservations",
    "serialization",
    "signals",
    "simplify",
    "switch_from_environment",
    "try_on_host",
    "twinned",
    "usable_cores",
]
