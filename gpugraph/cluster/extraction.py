"""Makes some of a Program's instructions a Program of their own, which knows nothing of jobs and tasks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpugraph.cluster.placement import Placement, refusal
from gpugraph.cluster.roster import Task
from gpugraph.devices import DeviceSpec, HostCall, Instruction, Origin, Program, ProgramEditor


def extract(
    whole: Program,
    instructions: Sequence[Instruction],
    inputs: Sequence[int],
    outputs: Sequence[int],
    task: Task,
    placement: Placement,
) -> Program:
    """The Program that takes `inputs` and gives `outputs`. It has the constants that it uses."""
    editor = ProgramEditor()
    numbers: dict[int, int] = {}

    def define(values: Sequence[int]) -> tuple[int, ...]:
        numbers.update((value, editor.new_value(whole.dtypes[value], whole.sizes[value])) for value in values)
        return tuple(numbers[value] for value in values)

    feeds = define(inputs)
    for instruction in instructions:
        for value in instruction.uses:
            if value not in numbers:
                numbers[value] = editor.new_constant(whole.constants[value])
        editor.instructions.append(instruction.renumbered(numbers)._replace(outputs=define(instruction.outputs)))
    return _Localizer(task, placement).program(editor.finish(feeds, [numbers[value] for value in outputs]))


def instructions_in(program: Program) -> Iterator[Instruction]:
    """Every instruction, also those of the functions that host kernels call."""
    for _, instruction in program.walk():
        yield instruction
        if isinstance(instruction.form, HostCall):
            for attr in instruction.form.attrs.values():
                if isinstance(attr, Program):
                    yield from instructions_in(attr)


def variables_in(program: Program) -> list[str]:
    """The names of the variables that a Program or its functions use."""
    effects = (each.effects for each in instructions_in(program))
    return list(dict.fromkeys(name for each in effects for name in each.reads + each.writes))


class _Localizer:
    """Leaves of each request only the device within the task."""

    def __init__(self, task: Task, placement: Placement) -> None:
        self._task = task
        self._placement = placement
        self._devices: dict[str, str] = {}

    def program(self, program: Program) -> Program:
        instructions = tuple(map(self._instruction, program.instructions))
        program = replace(program, instructions=instructions)
        nodes = {each.origin.name: each.origin for _, each in program.walk()}
        for name in variables_in(program):
            variable = self._placement.origin(name)
            assert variable
            if (home := self._placement.of_node(variable)) != self._task:
                problem = f"It is on {home}, but a dataset's function on {self._task} uses it. Keep both on one task."
                raise refusal(variable, problem)
            nodes[name] = self._origin(variable)
        return replace(program, nodes=nodes)

    def _instruction(self, instruction: Instruction) -> Instruction:
        form = instruction.form
        if isinstance(form, HostCall) and any(isinstance(attr, Program) for attr in form.attrs.values()):
            attrs = {
                name: self.program(attr) if isinstance(attr, Program) else attr for name, attr in form.attrs.items()
            }
            form = HostCall(form.op, attrs)
        return instruction._replace(form=form, origin=self._origin(instruction.origin)).with_programs(self.program)

    def _origin(self, node: Origin) -> Origin:
        if node.device not in self._devices:
            request = DeviceSpec.from_string(node.device)
            # A node that had to leave the task that it asked for may not find that kind of device here.
            within = request.replace(job=None, replica=None, task=None) if self._task.fits(request) else DeviceSpec()
            self._devices[node.device] = within.to_string()
        return node._replace(device=self._devices[node.device])
