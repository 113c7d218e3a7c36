"""Finds a sampled loss's accidental hits as a dense matrix, which is what the loss makes of them.

TF lists the hits, and the length of that list depends on the data. It would cut a compiled step in two, and the second
part would need a trace for each length.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..ir.program import Apply, Instruction, Program
from .dead_code import drop_dead_code, nodes_in_use


def densify_hits(program: Program) -> Program:
    """Turn each SparseToDense of all that a ComputeAccidentalHits gives into one DenseAccidentalHits."""
    if not any(each.form.op == "ComputeAccidentalHits" for _, each in program.walk()):
        return program
    return drop_dead_code(_rewritten(program), nodes_in_use(program), [])


def _rewritten(program: Program) -> Program:
    program = program.with_programs(_rewritten)
    producers = {value: each for each in program.instructions for value in each.outputs}
    return replace(program, instructions=tuple(_made_dense(program, producers, each) for each in program.instructions))


def _made_dense(program: Program, producers: Mapping[int, Instruction], instruction: Instruction) -> Instruction:
    def source(value: int, op: str, *constants: object) -> int | None:
        """The first input of the `op` that gives `value`, if its last inputs are these constants."""
        producer = producers.get(value)
        if producer is None or producer.form.op != op:
            return None
        known = [program.constants[each].tolist() for each in producer.inputs[1:] if each in program.constants]
        return producer.inputs[0] if known == list(constants) else None

    def uncast(value: int | None) -> int | None:
        if value is None or program.dtypes[value].name not in ("int32", "int64", "float16", "float32", "float64"):
            return None
        before = source(value, "Cast")
        return value if before is None else before

    form = instruction.form
    if not isinstance(form, Apply) or form.op != "SparseToDense" or form.attrs["validate_indices"]:
        return instruction
    places, shape, penalties, default = instruction.inputs
    if source(places, "ConcatV2", 1) is None or program.dtypes[penalties].kind != "f":
        return instruction
    columns = [uncast(source(each, "Reshape", [-1, 1])) for each in producers[places].inputs[:-1]]
    parts = (*columns, uncast(penalties))
    hits = None if parts[0] is None else producers.get(parts[0])
    if not (
        hits and isinstance(hits.form, Apply) and hits.form.op == "ComputeAccidentalHits" and hits.outputs == parts
    ):
        return instruction
    dense = Apply("DenseAccidentalHits", {"num_true": hits.form.attrs["num_true"]})
    return instruction._replace(form=dense, inputs=(*hits.inputs, shape, default))
