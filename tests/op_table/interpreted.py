"""What the JIT leaves to the interpreter, and why. A row fails if any other instruction of it is not compiled."""

import logging
from contextlib import contextmanager
from unittest import mock

from gpugraph.devices.interpreter.interpreter import Interpreter
from gpugraph.devices.kernels import kernel_of
from gpugraph.devices.passes.shape_folding import shape_arithmetic
from gpugraph.devices.support import fallbacks
from tests.op_table.case import family, family_names

_SPARSE_UPDATES = (
    "Adadelta Adagrad CenteredRMSProp Ftrl FtrlV2 Momentum ProximalAdagrad ProximalGradientDescent RMSProp"
)
REASONS = {
    "the results' sizes depend on values": """
        DynamicPartition DynamicStitch ParallelDynamicStitch ListDiff SparseAdd SparseAddGrad SparseConcat
        SparseFillEmptyRows Unique UniqueWithCounts Where NonMaxSuppressionV2 NonMaxSuppressionV3
        ComputeAccidentalHits CTCBeamSearchDecoder CTCGreedyDecoder""",
    "it draws until it accepts": """
        TruncatedNormal RandomGamma RandomPoissonV2 SampleDistortedBoundingBoxV2
        LearnedUnigramCandidateSampler""",
    "the kernel loops or branches on values": "Assert CTCLoss EditDistance Polygamma RandomShuffle",
    "a library does the work": """
        Cholesky LogMatrixDeterminant MatrixDeterminant MatrixInverse MatrixSolve MatrixSolveLs
        MatrixTriangularSolve Qr SelfAdjointEigV2 Svd""",
    "the only scan that is compiled is a sum": "Cumprod",
    "there is no instruction for a sort or a search": """
        LowerBound UpperBound SparseReorder TopK TopKV2 SegmentProd UnsortedSegmentProd""",
    "scatters are compiled only to set or add": """
        SegmentMax SegmentMin UnsortedSegmentMax UnsortedSegmentMin ScatterDiv ScatterMax ScatterMin ScatterMul
        ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul""",
    "repeated rows are updated in turn": " ".join(
        f"{prefix}SparseApply{rule}" for prefix in ("", "Resource") for rule in _SPARSE_UPDATES.split()
    ),
    "it depends on the Session's state": "CountUpTo ResourceCountUpTo IsVariableInitialized VarIsInitializedOp",
    "it is a container outside an unrolled loop": """
        StackV2 TensorArrayV3 TensorArrayConcatV3 TensorArrayGatherV3 TensorArraySizeV3""",
}
_TABLES = [REASONS, *(getattr(family(name), "INTERPRETED", {}) for name in family_names())]
_OP_TYPES = {op_type for table in _TABLES for op_types in table.values() for op_type in op_types.split()}
_TRANSFERS = ("Upload", "Download", "PeerCopy")
_FAULTS = (fallbacks.Cause.BUILD_FAILED, fallbacks.Cause.OUT_OF_MEMORY, fallbacks.Cause.CACHE_FULL)


def _is_declared(instruction, plan):
    dtypes = [plan.program.dtypes[value] for value in instruction.inputs + instruction.outputs]
    return (
        instruction.origin.type in _OP_TYPES
        or instruction.form.op in _TRANSFERS
        or any(dtype.kind in "Oc" for dtype in dtypes)  # generated code lacks these
        or (instruction.origin.type in ("MatMul", "Pow") and dtypes[0].kind == "i")
    )


@contextmanager
def must_compile():
    """Fail if the block interprets something that computes and is not declared here, or if a build fails."""
    run, strays, records, reallocating = Interpreter._run, [], [], set()

    def watched(interpreter, calls, values):
        plan = interpreter._plan
        folded = shape_arithmetic(plan.program)
        instructions = [plan.program.instructions[index] for index in interpreter._span if index not in folded]
        strays.extend(
            (plan, instruction)
            for instruction in instructions
            if not (kernel_of(instruction).view or _is_declared(instruction, plan))
        )
        storages = [plan.state.variable(name) for instruction in instructions for name in instruction.effects.writes]
        before = [storage.array for storage in storages]
        run(interpreter, calls, values)
        if any(storage.array is not array for storage, array in zip(storages, before, strict=True)):
            reallocating.add(plan)

    handler, level = logging.Handler(), fallbacks.LOGGER.level
    handler.emit = records.append
    fallbacks.LOGGER.setLevel(logging.INFO)
    try:
        with (
            mock.patch.object(Interpreter, "_run", watched),
            mock.patch.object(fallbacks.LOGGER, "handlers", [handler]),
        ):
            yield
    finally:
        fallbacks.LOGGER.setLevel(level)
    # Compiled code is bound to a variable's storage, so it cannot give the variable a first value or a new shape.
    names = {
        instruction.origin.name
        for plan, instruction in strays
        if not (instruction.form.op == "Assign" and plan in reallocating)
    }
    assert not names, f"not compiled: {', '.join(sorted(names))}"
    assert not [record.getMessage() for record in records if record.cause in _FAULTS]
