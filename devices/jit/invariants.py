"""Loop-invariant code motion. It is sound only once the condition has held, so it is no pass on whole Programs."""

from __future__ import annotations

from dataclasses import replace

from ..ir.editor import ProgramEditor
from ..ir.program import Instruction, Program, While
from ..kernels import kernel_of


def invariant_instructions(loop: While) -> list[Instruction]:
    """Those of the body that give the same results in every iteration, and do nothing else."""
    body = loop.body
    invariant = {*body.feeds[len(body.fetches) : len(loop.condition.feeds)], *body.constants}
    found = []
    for instruction in body.instructions:
        kernel = kernel_of(instruction)
        is_pure = not (instruction.effects.stateful or kernel.is_host_call or kernel.container or instruction.programs)
        if is_pure and instruction.outputs and not instruction.guard and invariant.issuperset(instruction.inputs):
            invariant.update(instruction.outputs)
            found.append(instruction)
    return found


def hoisted(loop: While) -> tuple[Program, While]:
    """A Program from the loop's inputs to its invariants' results, and the rest, which also takes those."""
    body = loop.body
    invariants = invariant_instructions(loop)
    made = {value for each in invariants for value in each.outputs}
    rest = tuple(each for each in body.instructions if made.isdisjoint(each.outputs))
    results = tuple(sorted(made.intersection([*body.fetches, *(value for each in rest for value in each.uses)])))
    inputs, shared = body.feeds[: len(loop.condition.feeds)], body.feeds[len(loop.condition.feeds) :]

    editor = ProgramEditor(loop.condition)
    editor.instructions += loop.condition.instructions
    unused = [editor.new_value(body.dtypes[value], body.sizes[value]) for value in results]
    condition = editor.finish(feeds=[*loop.condition.feeds, *unused])
    prelude = replace(body, feeds=inputs, instructions=tuple(invariants), fetches=results)
    return prelude, While(condition, replace(body, feeds=inputs + results + shared, instructions=rest))
