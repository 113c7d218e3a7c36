"""Writes small Programs by hand."""

import numpy as np

from gpugraph.devices.ir.editor import ProgramEditor
from gpugraph.devices.ir.program import Apply, Call, Effects, Instruction, Origin, Read, While
from gpugraph.devices.ir.verify import verify

CPU, GPU0, GPU1 = (f"/job:localhost/replica:0/task:0/device:{name}" for name in ("CPU:0", "GPU:0", "GPU:1"))
FLOAT, INT, BOOL = map(np.dtype, ("float32", "int32", "bool"))


class Writer:
    """Each method adds an instruction, and gives its output. Values have one element unless a size is given."""

    def __init__(self, device=""):
        self.editor, self.feeds, self.device = ProgramEditor(), [], device

    def feed(self, dtype=FLOAT, size=1):
        self.feeds.append(self.editor.new_value(dtype, size))
        return self.feeds[-1]

    def constant(self, value, dtype=FLOAT):
        return self.editor.new_constant(np.array(value, dtype))

    def add(self, form, inputs, dtypes, size=1, guard=(), effects=None, device=None, request=""):
        outputs = tuple(self.editor.new_value(dtype, size) for dtype in dtypes)
        name = form.variable if isinstance(form, Read) else f"{form.op.lower()}{len(self.editor.instructions)}"
        origin = Origin(name, form.op, request)
        device = self.device if device is None else device
        instruction = Instruction(form, tuple(inputs), outputs, origin, guard, effects or Effects(), device)
        self.editor.instructions.append(instruction)
        return outputs[0] if len(outputs) == 1 else outputs

    def apply(self, op, *inputs, dtype=FLOAT, attrs=None, **settings):
        return self.add(Apply(op, attrs or {}), inputs, [dtype], **settings)

    def read(self, variable, **settings):
        return self.add(Read(variable), (), [FLOAT], effects=Effects(True, reads=(variable,)), **settings)

    def assign(self, variable, value, **settings):
        self.add(Apply("Assign"), [value], [], effects=Effects(True, (variable,), (variable,)), **settings)

    def loop(self, condition, body, *inputs):
        dtypes = [body.dtypes[value] for value in body.fetches]
        return self.add(While(condition, body), inputs, dtypes, effects=Effects.of(condition, body))

    def call(self, callee, *inputs, **settings):
        dtypes = [callee.dtypes[value] for value in callee.fetches]
        return self.add(Call(callee), inputs, dtypes, effects=Effects.of(callee), **settings)

    def unchecked(self, *fetches):
        nodes = {each.origin.name: each.origin for each in self.editor.instructions}
        return self.editor.finish(self.feeds, fetches, nodes)

    def program(self, *fetches):
        verify(program := self.unchecked(*fetches))
        return program


def counting_loop(writer, start, limit, step=None):
    """Adds one, or whatever `step(body, value)` does, until `limit`."""
    condition, body = Writer(writer.device), Writer(writer.device)
    holds = condition.apply("Less", condition.feed(), condition.constant(limit), dtype=BOOL)
    value = body.feed()
    result = step(body, value) if step else body.apply("AddV2", value, body.constant(1))
    return writer.loop(condition.program(holds), body.program(result), start)


def ops(program):
    """The ops of a pass's result, which must be valid."""
    verify(program)
    return [instruction.form.op for instruction in program.instructions]
