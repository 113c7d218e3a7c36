"""The order of the passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from ..ir.errors import OpFailed
from ..ir.printing import format_program
from ..ir.program import Call, Program
from ..ir.verify import InvalidProgram, verify
from ..kernels import KERNELS
from ..support import debug
from ..support.options import Options
from .accidental_hits import densify_hits
from .constant_folding import drop_unused_constants, fold_constants
from .copy_insertion import copy_fetches, copy_reads
from .cse import eliminate_common_subexpressions
from .dense_updates import densify_updates
from .distinct_rows import mask_repeated_rows
from .gradient_idioms import simplify_gradients
from .if_conversion import select_constants
from .inlining import inline_calls
from .mixed_precision import mix_precision
from .overlap import overlap_collectives
from .placement import Placer, place
from .predication import predicate_updates
from .single_packs import expand_single_packs
from .transfers import insert_transfers
from .widening import widen_bfloat16

Pass = Callable[[Program], Program]

# These hold on any device.
SIMPLIFYING_PASSES: tuple[Pass, ...] = (
    inline_calls,
    widen_bfloat16,
    fold_constants,
    eliminate_common_subexpressions,
    simplify_gradients,
    densify_updates,
    mask_repeated_rows,
    densify_hits,
    select_constants,
    expand_single_packs,
    drop_unused_constants,
)


def placing_passes(placer: Placer, options: Options) -> tuple[Pass, ...]:
    """The passes that make a simplified Program ready to run on a Session's devices."""
    return (
        partial(place, placer=placer),
        partial(mix_precision, accelerators=placer.accelerators if options.mixed_precision else ()),
        partial(predicate_updates, accelerators=placer.accelerators),
        overlap_collectives,
        partial(insert_transfers, host=placer.host, accelerators=placer.accelerators),
        copy_reads,
        partial(copy_fetches, host=placer.host),
    )


def simplify(program: Program) -> Program:
    """Apply the passes that need no devices. Raises OpFailed, and names them all, if some ops have no kernel."""
    missing = [each for _, each in program.walk() if not (isinstance(each.form, Call) or KERNELS.find(each.form.op))]
    if missing:
        ops = ", ".join(sorted({each.form.op for each in missing}))
        raise OpFailed(NotImplementedError(f"gpugraph has no kernel for: {ops}"), missing[0].origin)
    _inspect("lowering", program)
    return run_passes(program, SIMPLIFYING_PASSES)


def run_passes(program: Program, passes: Iterable[Pass]) -> Program:
    """Apply some passes in order."""
    for rewrite in passes:
        before = program
        program = rewrite(before)
        _inspect(getattr(rewrite, "func", rewrite).__name__, program, before)
    return program


def _inspect(stage: str, program: Program, before: Program | None = None) -> None:
    if debug.is_on(debug.Topic.IR):
        text = format_program(program)
        if before is None or text != format_program(before):
            debug.show(f"IR after {stage}", text)
    if program is not before and debug.is_on(debug.Topic.VERIFY):
        try:
            verify(program)
        except InvalidProgram as error:
            raise InvalidProgram(f"After {stage}: {error}") from None
