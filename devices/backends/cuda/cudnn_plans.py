"""Describes a convolution to cuDNN, and chooses the engine that runs it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...codegen.views import Shape, dense_strides
from ...ir.errors import DeviceFailure
from ...kernels.nn.whole_convolution import Computed, Convolution
from .cudnn import CONSTANTS, Attribute, Descriptor, Handle, Library

ALIGNMENT = 16  # bytes, of every array; the quickest engines need it
_DATA_TYPES = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "HALF", "bfloat16": "BFLOAT16"}

# The kind of each operation, the prefix of its attributes, and its names for the input, the filter and the output.
_OPERATIONS = {
    Computed.OUTPUT: ("FORWARD", "FORWARD", ("X", "W", "Y")),
    Computed.INPUT_GRADIENT: ("BACKWARD_DATA", "BWD_DATA", ("DX", "W", "DY")),
    Computed.FILTER_GRADIENT: ("BACKWARD_FILTER", "BWD_FILTER", ("X", "DW", "DY")),
}
_UNIQUE_IDS = (1, 2, 3)  # of those three
# The heuristics' last resort for any shape, with no workspace. We take im2col's GEMMs to be quicker.
_GENERIC_ENGINE = 0
_MAX_NOTES = 64  # more kinds than cuDNN has


def features_first(rank: int) -> tuple[int, ...]:
    """The axes of a filter, in the order that goes with NHWC in cuDNN: features, taps, channels."""
    return (rank - 1, *range(rank - 1))


@dataclass(frozen=True, eq=False)
class Plan:
    """An engine, ready for one convolution. It must outlive any graph that has captured it."""

    convolution: Convolution
    descriptor: Descriptor
    workspace_bytes: int

    def __str__(self) -> str:
        return str(self.convolution)

    def execute(self, handle: Handle, stream: int, result: int, workspace: int, operands: Sequence[int]) -> None:
        """Queue it, given the addresses of dense arrays. The filter has its features first."""
        addresses = list(operands)
        addresses.insert(self.convolution.computed.value, result)
        variant_pack = handle.library.finalized(
            "VARIANT_PACK",
            UNIQUE_IDS=("INT64", _UNIQUE_IDS),
            DATA_POINTERS=("VOID_PTR", addresses),
            WORKSPACE=("VOID_PTR", [workspace]),
        )
        handle.execute(self.descriptor, variant_pack, stream)


def _one(descriptor: Descriptor) -> Attribute:
    return "BACKEND_DESCRIPTOR", [descriptor]


def _tensor(library: Library, unique_id: int, data_type: str, shape: Shape) -> Descriptor:
    """Of a dense array with its channels last. cuDNN lists them second, wherever they lie."""
    order = (0, -1, *range(1, len(shape) - 1))
    strides = dense_strides(shape)
    return library.finalized(
        "TENSOR",
        UNIQUE_ID=("INT64", [unique_id]),
        DATA_TYPE=("DATA_TYPE", [CONSTANTS[f"DATA_{data_type}"]]),
        BYTE_ALIGNMENT=("INT64", [ALIGNMENT]),
        DIMENSIONS=("INT64", [shape[axis] for axis in order]),
        STRIDES=("INT64", [strides[axis] for axis in order]),
    )


def operation(library: Library, convolution: Convolution) -> Descriptor:
    """The convolution's descriptor, which needs no GPU. cuDNN infers the groups from the shapes."""
    data_type = _DATA_TYPES[convolution.dtype.name]
    sum_type = "DOUBLE" if data_type == "DOUBLE" else "FLOAT"
    before, after = zip(*convolution.paddings, strict=True)
    window = library.finalized(
        "CONVOLUTION",
        COMP_TYPE=("DATA_TYPE", [CONSTANTS[f"DATA_{sum_type}"]]),
        CONV_MODE=("CONVOLUTION_MODE", [CONSTANTS["CROSS_CORRELATION"]]),
        SPATIAL_DIMS=("INT64", [len(convolution.spatial)]),
        DILATIONS=("INT64", [each.dilation for each in convolution.spatial]),
        FILTER_STRIDES=("INT64", [each.stride for each in convolution.spatial]),
        PRE_PADDINGS=("INT64", before),
        POST_PADDINGS=("INT64", after),
    )
    images, filters, output = convolution.shapes
    shapes = (images, tuple(filters[axis] for axis in features_first(len(filters))), output)
    kind, prefix, names = _OPERATIONS[convolution.computed]
    return library.finalized(
        f"OPERATION_CONVOLUTION_{kind}",
        f"OPERATION_CONVOLUTION_{prefix}",
        ALPHA=(sum_type, [1]),
        BETA=(sum_type, [0]),
        CONV_DESC=_one(window),
        **{
            name: _one(_tensor(library, unique_id, data_type, shape))
            for name, unique_id, shape in zip(names, _UNIQUE_IDS, shapes, strict=True)
        },
    )


def _refused_notes(convolution: Convolution, tf32: bool) -> set[int]:
    notes = ["NONDETERMINISTIC", "DOWN_CONVERT_INPUTS", "REDUCED_PRECISION_REDUCTION"]
    if convolution.dtype.name == "float32" and not tf32:
        notes.append("TENSOR_CORE")  # which is how cuDNN marks TF32
    return {CONSTANTS[f"NUMERICAL_NOTE_{note}"] for note in notes}


def _engine_configs(handle: Handle, convolution: Convolution) -> Iterator[Descriptor]:
    """Best first, by cuDNN's heuristics. Nothing is timed, so the choice is the same in every process."""
    library = handle.library
    graph = library.finalized(
        "OPERATIONGRAPH", HANDLE=("HANDLE", [handle.pointer]), OPS=_one(operation(library, convolution))
    )
    for mode in ("A", "FALLBACK"):
        try:
            heuristics = library.finalized(
                "ENGINEHEUR", OPERATION_GRAPH=_one(graph), MODE=("HEUR_MODE", [CONSTANTS[f"HEUR_MODE_{mode}"]])
            )
            configs = heuristics.descriptors("ENGINEHEUR_RESULTS", "ENGINECFG", heuristics.count("ENGINEHEUR_RESULTS"))
        except DeviceFailure:
            if mode == "FALLBACK":
                raise
        else:
            yield from configs


def best_plan(handle: Handle, convolution: Convolution, tf32: bool, max_workspace_bytes: int) -> Plan | None:
    """The first whose engine is repeatable, keeps the precision and fits the workspace."""
    if convolution.dtype.name not in _DATA_TYPES:
        return None
    refused = _refused_notes(convolution, tf32)
    for config in _engine_configs(handle, convolution):
        try:
            (engine,) = config.descriptors("ENGINECFG_ENGINE", "ENGINE")
            notes = engine.numbers("ENGINE_NUMERICAL_NOTE", "NUMERICAL_NOTE", _MAX_NOTES)
            if refused.intersection(notes) or engine.numbers("ENGINE_GLOBAL_INDEX", "INT64") == [_GENERIC_ENGINE]:
                continue
            plan = handle.library.finalized(
                "EXECUTION_PLAN", HANDLE=("HANDLE", [handle.pointer]), ENGINE_CONFIG=_one(config)
            )
            (workspace_bytes,) = plan.numbers("EXECUTION_PLAN_WORKSPACE_SIZE", "INT64")
        except DeviceFailure:  # the heuristics also list engines that turn out not to take these shapes
            continue
        if workspace_bytes <= max_workspace_bytes:
            return Plan(convolution, plan, workspace_bytes)
    return None
