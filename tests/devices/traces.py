"""Small traces, recorded from NumPy-like functions."""

import textwrap

import numpy as np

from gpugraph.devices.codegen.pipeline import run_passes
from gpugraph.devices.codegen.printing import format_trace
from gpugraph.devices.codegen.recorder import Recorder
from gpugraph.devices.codegen.trace import Trace
from gpugraph.devices.codegen.traced_array import TracedArray
from gpugraph.devices.codegen.traced_namespace import TracedNamespace
from gpugraph.devices.codegen.views import Buffer, Role
from gpugraph.devices.ir.program import Apply, Instruction, Origin


def traced(function, *shapes, state=(), passes=()):
    """The trace of `function(xp, *inputs, *variables)`, which gives a list of new arrays, after some passes."""
    recorder = Recorder()
    recorder.instruction = Instruction(Apply("Test"), (), (), Origin("test", "Test"))
    inputs = [Buffer(np.dtype(np.float32), shape, Role.INPUT) for shape in shapes]
    variables = [Buffer(np.dtype(np.float32), shape, Role.STATE, np.zeros(shape, np.float32)) for shape in state]
    arrays = [TracedArray(recorder, buffer.whole()) for buffer in inputs + variables]
    outputs = [each.place.buffer for each in function(TracedNamespace(recorder), *arrays)]
    for buffer in outputs:
        buffer.role = Role.OUTPUT
    return run_passes(Trace(recorder.statements, inputs, outputs), passes)


def assert_prints(trace, expected):
    assert format_trace(trace) == textwrap.dedent(expected).strip("\n")


def kinds(trace):
    """The op or name of each statement that has one, or else its class."""
    return [getattr(each, "op", getattr(each, "name", type(each).__name__)) for each in trace.statements]
