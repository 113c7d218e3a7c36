"""Finds the steps whose results follow from shapes and small constants alone."""

from __future__ import annotations

from ..ir.program import Program
from ..kernels import KERNELS

SMALL = 64  # elements


def is_count(program: Program, value: int) -> bool:
    """Whether a value is one integer or truth value."""
    return program.dtypes[value].kind in "ib" and program.sizes[value] == 1


def shape_steps(program: Program) -> set[int]:
    """The indices of those steps. They run with NumPy on the host, and the compiled tier folds them away."""
    steps = program.steps
    wanted_on_host: set[int] = set()
    for step in reversed(steps):
        kernel = KERNELS[step.op]
        if not kernel.shape_only and not wanted_on_host.isdisjoint(step.outputs):
            wanted_on_host.update(step.inputs)
        elif kernel.host_inputs:
            wanted_on_host.update(step.inputs[position] for position in kernel.host_positions(len(step.inputs)))

    known = {value for value, array in program.constants.items() if array.size <= SMALL}
    found = set()
    for index, step in enumerate(steps):
        kernel = KERNELS[step.op]
        if step.stateful or kernel.opaque or kernel.host_only or step.op == "Upload":
            continue
        # A function of sizes alone counts even if a loop's stack gives them, or it would cut a segment in two.
        takes_only_sizes = kernel.host_outputs and len(kernel.host_positions(len(step.inputs))) == len(step.inputs)
        if not (takes_only_sizes or (kernel.shape_only and kernel.host_outputs)):
            if not known.issuperset(step.inputs):
                continue
            # A kernel that takes sizes, as Fill does, can make a large array from them.
            is_small = all((size := program.sizes[value]) is not None and size <= SMALL for value in step.outputs)
            if kernel.host_inputs and not is_small and wanted_on_host.isdisjoint(step.outputs):
                continue
        found.add(index)
        known.update(step.outputs)
    return found
