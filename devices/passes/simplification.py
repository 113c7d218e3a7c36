"""The rewrites of a Program that hold on any device."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..ir.program import Program, Step
from ..kernels.host.evaluation import try_on_host

_MAX_FOLDED_ELEMENTS = 1 << 16  # a folded result stays in memory for as long as its plan
_MAX_COMPARED_ELEMENTS = 64


def fold_constants(program: Program) -> Program:
    """Compute now the small results that are the same in every run."""
    constants, steps = dict(program.constants), []
    for step in program.steps:
        results = None
        if not (step.stateful or step.guard) and all(value in constants for value in step.inputs):
            sizes = [program.sizes[value] for value in step.outputs]
            if all(size is not None and size <= _MAX_FOLDED_ELEMENTS for size in sizes):
                results = try_on_host(step.op, [constants[value] for value in step.inputs], step.attrs)
        if results is None:
            steps.append(step)
        else:
            constants.update(zip(step.outputs, results, strict=True))
    return replace(program, constants=constants, steps=tuple(steps))


def merge_duplicates(program: Program) -> Program:
    """Keep one of each set of equal small constants, and of steps that compute the same thing."""
    first: dict[Hashable, tuple[int, ...]] = {}
    same: dict[int, int] = {}
    for value, array in program.constants.items():
        if array.size <= _MAX_COMPARED_ELEMENTS and array.dtype != object:
            (same[value],) = first.setdefault((array.dtype, array.shape, array.tobytes()), (value,))
    steps = []
    for step in program.steps:
        step = step.renumbered(same)
        outputs = first.setdefault(_identity(step), step.outputs) if _can_merge(step) else step.outputs
        if outputs is step.outputs:
            steps.append(step)
        else:
            same.update(zip(step.outputs, outputs, strict=True))
    return replace(program, steps=tuple(steps), fetches=tuple(same.get(value, value) for value in program.fetches))


def _can_merge(step: Step) -> bool:
    return not step.stateful and not any(isinstance(attr, np.ndarray | Program) for attr in step.attrs.values())


def _identity(step: Step) -> Hashable:
    return step.op, step.inputs, step.guard, step.origin.device, step.origin.colocated_with, *sorted(step.attrs.items())


def drop_unused_constants(program: Program) -> Program:
    """Let go of the constants that folding and merging have left behind."""
    used = {value for step in program.steps for value in step.uses}.union(program.fetches)
    return replace(program, constants={value: array for value, array in program.constants.items() if value in used})


def optimize_loops(program: Program) -> Program:
    """Apply every pass to the conditions and bodies of loops."""
    steps = tuple(
        step._replace(attrs={name: optimize(part) for name, part in step.attrs.items()}) if step.op == "While" else step
        for step in program.steps
    )
    return replace(program, steps=steps)


PASSES = (optimize_loops, fold_constants, merge_duplicates, drop_unused_constants)


def optimize(program: Program) -> Program:
    """Apply every pass."""
    for rewrite in PASSES:
        program = rewrite(program)
    return program
