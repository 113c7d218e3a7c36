"""Gives each step a device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .backend import Backend
from .errors import StepFailed
from .options import Options
from .program import Origin, Program
from .spec import DeviceSpec


def place(program: Program, backends: Sequence[Backend], options: Options) -> Program:
    """The program with every step's device set."""
    chosen: dict[str, str] = {}
    for node in program.nodes.values():
        if node.device not in chosen:
            chosen[node.device] = _choose(node, backends, options)
    return replace(program, steps=tuple(step._replace(device=chosen[step.origin.device]) for step in program.steps))


def _choose(node: Origin, backends: Sequence[Backend], options: Options) -> str:
    request = DeviceSpec.from_string(node.device)
    for backend in backends:
        if DeviceSpec.from_string(backend.name).make_merged_spec(request).to_string() == backend.name:
            return backend.name
    if options.allow_soft_placement:
        return backends[0].name
    available = ", ".join(backend.name for backend in backends)
    problem = (
        f"Cannot assign a device for operation {node.name}: it asks for {node.device}, and there is [ {available} ]."
    )
    raise StepFailed(ValueError(problem), node)
