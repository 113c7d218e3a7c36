"""Programs that move variables' values without any node of the graph, as saving and restoring do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from gpugraph.devices import Apply, Effects, Instruction, Origin, Program, ProgramEditor, Read
from gpugraph.framework.dtypes import array_dtype
from gpugraph.framework.operation import Operation
from gpugraph.lowering import origin_of

_BATCH_BYTES = 256 << 20


def batches(variables: Sequence[Operation]) -> Iterator[list[Operation]]:
    """Consecutive variables, in groups that are small enough to hold a copy of."""
    batch: list[Operation] = []
    total = 0
    for variable in variables:
        size = (variable.attrs["shape"].num_elements() or 0) * _dtype_of(variable).itemsize
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(variable)
        total += size
    if batch:
        yield batch


def reading(variables: Sequence[Operation]) -> Program:
    """Fetches the variables."""
    editor = ProgramEditor()
    values = [editor.new_value(_dtype_of(each)) for each in variables]
    for variable, value in zip(variables, values, strict=True):
        effects = Effects(stateful=True, reads=(variable.name,))
        editor.instructions.append(Instruction(Read(variable.name), (), (value,), origin_of(variable), (), effects))
    return editor.finish((), values, _nodes(variables))


def assigning(variables: Sequence[Operation]) -> Program:
    """Gives the variables the values that it is fed."""
    editor = ProgramEditor()
    values = [editor.new_value(_dtype_of(each)) for each in variables]
    for variable, value in zip(variables, values, strict=True):
        effects = Effects(stateful=True, reads=(variable.name,), writes=(variable.name,))
        origin = Origin(f"{variable.name}/Assign", "Assign")
        editor.instructions.append(Instruction(Apply("Assign"), (value,), (), origin, (), effects))
    return editor.finish(values, (), _nodes(variables))


def testing(variable: Operation) -> Program:
    """Fetches whether a variable has a value."""
    editor = ProgramEditor()
    value = editor.new_value(np.dtype(bool), 1)
    effects = Effects(stateful=True, reads=(variable.name,))
    editor.instructions.append(
        Instruction(Apply("IsVariableInitialized"), (), (value,), origin_of(variable), (), effects)
    )
    return editor.finish((), [value], _nodes([variable]))


def _dtype_of(variable: Operation) -> np.dtype:
    return array_dtype(variable.attrs["dtype"])


def _nodes(variables: Sequence[Operation]) -> dict[str, Origin]:
    return {each.name: origin_of(each) for each in variables}
