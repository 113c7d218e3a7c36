"""Inlining, after which no Call is left. The other passes and the JIT then see through every function."""

from __future__ import annotations

from ..ir.editor import ProgramEditor
from ..ir.program import Apply, Call, Instruction, Program


def inline_calls(program: Program) -> Program:
    """Put each callee's instructions in the place of its call, under the call's guard."""
    program = program.with_programs(inline_calls)
    if not any(isinstance(instruction.form, Call) for instruction in program.instructions):
        return program
    editor = ProgramEditor(program)
    nodes = dict(program.nodes)
    results: dict[int, int] = {}  # what stands for the output of each call
    for instruction in program.instructions:
        instruction = instruction.renumbered(results)
        if isinstance(instruction.form, Call):
            results.update(_inline(editor, instruction, instruction.form.callee))
            nodes.update(instruction.form.callee.nodes)
        else:
            editor.instructions.append(instruction)
    return editor.finish(fetches=[results.get(value, value) for value in program.fetches], nodes=nodes)


def _inline(editor: ProgramEditor, call: Instruction, callee: Program) -> dict[int, int]:
    outer = dict(zip(callee.feeds, call.inputs, strict=True))  # the caller's value for each of the callee's
    outer.update({value: editor.new_constant(array) for value, array in callee.constants.items()})
    for instruction in callee.instructions:
        instruction = instruction.renumbered(outer)
        outputs = tuple(editor.new_value(callee.dtypes[value], callee.sizes[value]) for value in instruction.outputs)
        outer.update(zip(instruction.outputs, outputs, strict=True))
        editor.instructions.append(instruction._replace(outputs=outputs, guard=call.guard + instruction.guard))
    results = {output: outer[value] for output, value in zip(call.outputs, callee.fetches, strict=True)}
    if not call.guard:
        return results
    # A result that is an argument or a constant must be absent too when the call is skipped.
    for output, value in results.items():
        editor.instructions.append(Instruction(Apply("Identity"), (value,), (output,), call.origin, call.guard))
    return {}
