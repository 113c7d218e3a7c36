"""If-conversion of the branches that only choose among constants, as a learning rate's schedule does.

A branch on a variable would cut a compiled step in two, and make the host wait for a GPU.
"""

from __future__ import annotations

from ..ir.editor import ProgramEditor
from ..ir.program import Apply, Guard, Instruction, Program


def select_constants(program: Program) -> Program:
    """Turn each Merge of floating scalars that are constants, or such Merges, into a Select."""
    if not any(each.form.op == "Merge" for each in program.instructions):
        return program
    editor = ProgramEditor(program)
    # For each such scalar, a value that equals it and is never absent.
    plain = {value: value for value, array in program.constants.items() if array.dtype.kind == "f" and not array.ndim}
    guards: dict[int, Guard] = {}
    is_changed = False
    for instruction in program.instructions:
        guards.update(dict.fromkeys(instruction.outputs, instruction.guard))
        if instruction.form.op in ("Identity", "Merge") and all(value in plain for value in instruction.inputs):
            [output] = instruction.outputs
            if instruction.form.op == "Identity":
                plain[output] = plain[instruction.inputs[0]]
            elif choice := _choice(instruction, guards):
                predicate, if_true, if_false = choice
                plain[output] = editor.value_like(output)
                inputs = predicate, plain[if_true], plain[if_false]
                editor.instructions.append(Instruction(Apply("Select"), inputs, (plain[output],), instruction.origin))
                instruction = instruction._replace(form=Apply("Identity"), inputs=(plain[output],))
                is_changed = True
        editor.instructions.append(instruction)
    if not is_changed:
        return program
    live = set(program.fetches)
    kept = []
    for instruction in reversed(editor.instructions):
        if instruction.form.op != "Identity" or instruction.outputs[0] in live or instruction.outputs[0] not in plain:
            live.update(instruction.uses)
            kept.append(instruction)
    editor.instructions[:] = reversed(kept)
    return editor.finish()


def _choice(merge: Instruction, guards: dict[int, Guard]) -> tuple[int, int, int] | None:
    """The predicate and the input for each outcome, if the Merge ends a branch whose predicate is never absent."""
    sides = [guards.get(value, ()) for value in merge.inputs]
    if len(sides) != 2 or not sides[0]:
        return None
    predicate, outcome = sides[0][-1]
    if guards.get(predicate) or sides != [(*merge.guard, (predicate, each)) for each in (outcome, not outcome)]:
        return None
    first, second = merge.inputs
    return (predicate, first, second) if outcome else (predicate, second, first)
