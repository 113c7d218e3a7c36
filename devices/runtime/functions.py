"""Compiles the functions that host kernels call, such as a dataset's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..backends.base import Backend
from ..interpreter.plan import Run
from ..interpreter.state import FunctionState, State
from ..ir.program import Effects, Program
from ..passes.pipeline import placing_passes, run_passes, simplify
from ..passes.placement import Placer
from ..support.options import CompileMode, Options
from .executable import Executable


def compile_function(
    backends: Mapping[str, Backend],
    state: State,
    placer: Placer,
    options: Options,
    program: Program,
    *,
    interpreted: bool = False,
    exact: bool = False,
) -> Run:
    """Make a function ready to run on a Session's devices. With `interpreted`, it never switches to the JIT midway.

    With `exact`, only what gives the interpreter's bits is compiled.
    """
    options = replace(options, threads=1, allow_soft_placement=True, log_device_placement=False, exact=exact)
    if interpreted and options.compile_mode is CompileMode.AUTO:
        options = replace(options, compile_mode=CompileMode.OFF)
    program = run_passes(simplify(program), placing_passes(placer.with_options(options), options))
    effects = Effects.of(program)
    own = FunctionState(state, uses_variables=bool(effects.reads or effects.writes))
    return Executable(program, backends, own, options).run
