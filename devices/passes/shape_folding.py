"""Finds the shape arithmetic: the instructions whose results follow from shapes and small constants alone."""

from __future__ import annotations

from ..ir.program import Instruction, Program
from ..kernels import kernel_of

SMALL = 64  # elements


def is_count(program: Program, value: int) -> bool:
    """Whether a value is one integer or truth value."""
    return program.dtypes[value].kind in "ib" and program.sizes[value] == 1


def host_inputs(instruction: Instruction) -> list[int]:
    """The inputs whose values an instruction needs on the host, such as shapes and axes."""
    inputs = instruction.inputs
    return [inputs[position] for position in kernel_of(instruction).host_positions(len(inputs))]


def shape_arithmetic(program: Program) -> set[int]:
    """The indices of those instructions. They run with NumPy on the host, and the JIT folds them away."""
    wanted_on_host = _wanted_on_host(program)
    known = {value for value, array in program.constants.items() if array.size <= SMALL}
    found = set()
    for index, instruction in enumerate(program.instructions):
        kernel = kernel_of(instruction)
        if kernel.only_checks and known.issuperset(instruction.inputs):  # it need pass only once for each set of shapes
            found.add(index)
        if instruction.effects.stateful or kernel.opaque or kernel.host_only:
            continue
        # A function of sizes alone counts even if a loop's stack gives them, or it would cut a segment in two.
        takes_only_sizes = kernel.host_outputs and len(host_inputs(instruction)) == len(instruction.inputs)
        if not (takes_only_sizes or (kernel.shape_only and kernel.host_outputs)):
            if not known.issuperset(instruction.inputs):
                continue
            # A kernel that takes sizes, as Fill does, can make a large array from them.
            sizes = [program.sizes[value] for value in instruction.outputs]
            may_be_large = kernel.host_inputs and any(size is None or size > SMALL for size in sizes)
            # A device fills floats itself. Made on the host, they would be uploaded in every run.
            fills_floats = instruction.form.op == "Fill" and program.dtypes[instruction.outputs[0]].kind == "f"
            if (may_be_large or (fills_floats and sizes != [1])) and wanted_on_host.isdisjoint(instruction.outputs):
                continue
        found.add(index)
        known.update(instruction.outputs)
    return found


def _wanted_on_host(program: Program) -> set[int]:
    """The host inputs, and all that they are computed from."""
    wanted: set[int] = set()
    for instruction in reversed(program.instructions):
        kernel = kernel_of(instruction)
        if not kernel.shape_only and not wanted.isdisjoint(instruction.outputs):
            wanted.update(instruction.inputs)
        elif kernel.host_inputs:
            wanted.update(host_inputs(instruction))
    return wanted
