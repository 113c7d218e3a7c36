"""cuDNN 9's graph API through ctypes: the library, its descriptors and a handle."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any, TypeAlias

from ...ir.errors import DeviceFailure


def _numbered(prefix: str, start: int, names: str) -> dict[str, int]:
    return {f"{prefix}_{name}": number for number, name in enumerate(names.split(), start)}


# From cudnn_graph.h, less the prefix CUDNN_. A test checks both tables against it.
CONSTANTS = {
    "CROSS_CORRELATION": 1,
    **_numbered("DATA", 0, "FLOAT DOUBLE HALF"),
    "DATA_BFLOAT16": 9,
    **_numbered("HEUR_MODE", 2, "FALLBACK A"),
    **_numbered(
        "NUMERICAL_NOTE", 0, "TENSOR_CORE DOWN_CONVERT_INPUTS REDUCED_PRECISION_REDUCTION FFT NONDETERMINISTIC"
    ),
    **_numbered("TYPE", 0, "HANDLE DATA_TYPE BOOLEAN INT64 FLOAT DOUBLE VOID_PTR CONVOLUTION_MODE HEUR_MODE"),
    "TYPE_NUMERICAL_NOTE": 11,
    "TYPE_BACKEND_DESCRIPTOR": 15,
    "BACKEND_CONVOLUTION_DESCRIPTOR": 1,
    "BACKEND_ENGINE_DESCRIPTOR": 2,
    "BACKEND_ENGINECFG_DESCRIPTOR": 3,
    "BACKEND_ENGINEHEUR_DESCRIPTOR": 4,
    "BACKEND_EXECUTION_PLAN_DESCRIPTOR": 5,
    "BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR": 10,
    "BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR": 11,
    "BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR": 12,
    "BACKEND_OPERATIONGRAPH_DESCRIPTOR": 15,
    "BACKEND_VARIANT_PACK_DESCRIPTOR": 16,
    "BACKEND_TENSOR_DESCRIPTOR": 17,
    **_numbered("ATTR_CONVOLUTION", 100, "COMP_TYPE CONV_MODE DILATIONS FILTER_STRIDES"),
    **_numbered("ATTR_CONVOLUTION", 104, "POST_PADDINGS PRE_PADDINGS SPATIAL_DIMS"),
    **_numbered("ATTR_ENGINEHEUR", 200, "MODE OPERATION_GRAPH RESULTS"),
    "ATTR_ENGINECFG_ENGINE": 300,
    **_numbered("ATTR_EXECUTION_PLAN", 400, "HANDLE ENGINE_CONFIG WORKSPACE_SIZE"),
    **_numbered("ATTR_OPERATION_CONVOLUTION_FORWARD", 700, "ALPHA BETA CONV_DESC W X Y"),
    **_numbered("ATTR_OPERATION_CONVOLUTION_BWD_DATA", 706, "ALPHA BETA CONV_DESC W DX DY"),
    **_numbered("ATTR_OPERATION_CONVOLUTION_BWD_FILTER", 712, "ALPHA BETA CONV_DESC DW X DY"),
    **_numbered("ATTR_OPERATIONGRAPH", 800, "HANDLE OPS"),
    **_numbered("ATTR_TENSOR", 900, "BYTE_ALIGNMENT DATA_TYPE DIMENSIONS STRIDES"),
    "ATTR_TENSOR_UNIQUE_ID": 906,
    **_numbered("ATTR_VARIANT_PACK", 1000, "UNIQUE_IDS DATA_POINTERS INTERMEDIATES WORKSPACE"),
    "ATTR_ENGINE_GLOBAL_INDEX": 1301,
    "ATTR_ENGINE_NUMERICAL_NOTE": 1303,
}
SIGNATURES: dict[str, list[type]] = {
    "cudnnCreate": [POINTER(c_void_p)],
    "cudnnDestroy": [c_void_p],
    "cudnnSetStream": [c_void_p, c_void_p],
    "cudnnGetLastErrorString": [c_char_p, c_size_t],
    "cudnnBackendCreateDescriptor": [c_int, POINTER(c_void_p)],
    "cudnnBackendDestroyDescriptor": [c_void_p],
    "cudnnBackendSetAttribute": [c_void_p, c_int, c_int, c_int64, c_void_p],
    "cudnnBackendGetAttribute": [c_void_p, c_int, c_int, c_int64, POINTER(c_int64), c_void_p],
    "cudnnBackendFinalize": [c_void_p],
    "cudnnBackendExecute": [c_void_p, c_void_p, c_void_p],
}
# The C type of an attribute's elements. Any other is an enum.
_C_TYPES: dict[str, Any] = {
    "INT64": c_int64,
    "FLOAT": c_float,
    "DOUBLE": c_double,
    **dict.fromkeys(("HANDLE", "VOID_PTR", "BACKEND_DESCRIPTOR"), c_void_p),
}
_MAX_MESSAGE_BYTES = 512

Attribute: TypeAlias = tuple[str, "Sequence[float | Descriptor]"]  # the name of a type, and the elements


class NotInstalled(DeviceFailure):
    """There is no cuDNN 9 to load."""


class Library:
    """The shared library. Each failure is a DeviceFailure."""

    def __init__(self) -> None:
        from cuda import pathfinder

        try:
            self._library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cudnn").abs_path)
            for name, parameters in SIGNATURES.items():
                getattr(self._library, name).argtypes = parameters
        except pathfinder.DynamicLibNotFoundError as error:
            raise NotInstalled("cuDNN 9 is not installed") from error
        except (RuntimeError, OSError, ValueError, AttributeError) as error:
            raise NotInstalled(f"cuDNN 9 cannot be loaded: {error}") from error

    def call(self, name: str, *arguments: object) -> None:
        """Call a function that returns a status."""
        if status := getattr(self._library, name)(*arguments):
            message = ctypes.create_string_buffer(_MAX_MESSAGE_BYTES)
            self._library.cudnnGetLastErrorString(message, _MAX_MESSAGE_BYTES)
            reason = " ".join(message.value.decode(errors="replace").split())
            raise DeviceFailure(f"{name} failed with status {status}{reason and ': '}{reason}")

    def create(self, name: str, *arguments: object) -> int:
        """Call a function that gives a new handle or descriptor through its last parameter."""
        pointer = c_void_p()
        self.call(name, *arguments, ctypes.byref(pointer))
        return pointer.value or 0

    def finalized(self, kind: str, prefix: str = "", **attributes: Attribute) -> Descriptor:
        """A descriptor that is ready for use. Its attributes' names follow `prefix`, by default its kind."""
        descriptor = Descriptor(self, kind)
        for name, (type_name, elements) in attributes.items():
            descriptor.set(f"{prefix or kind}_{name}", type_name, elements)
        self.call("cudnnBackendFinalize", descriptor.pointer)
        return descriptor


class Descriptor:
    """A backend descriptor. It keeps alive those that it was made from, which cuDNN may still refer to."""

    def __init__(self, library: Library, kind: str, *parents: Descriptor) -> None:
        self._library = library
        self._parents = list(parents)
        self.pointer = library.create("cudnnBackendCreateDescriptor", CONSTANTS[f"BACKEND_{kind}_DESCRIPTOR"])
        weakref.finalize(self, library.call, "cudnnBackendDestroyDescriptor", self.pointer).atexit = False

    def set(self, name: str, type_name: str, elements: Sequence[float | Descriptor]) -> None:
        """Set an attribute."""
        self._parents += [each for each in elements if isinstance(each, Descriptor)]
        array = _array(type_name, elements)
        self._library.call("cudnnBackendSetAttribute", self.pointer, *_codes(name, type_name), len(array), array)

    def numbers(self, name: str, type_name: str, most: int = 1) -> list[int]:
        """An attribute of integers or enums."""
        array = _array(type_name, [0] * most)
        return array[: self._get(name, type_name, array)]

    def count(self, name: str) -> int:
        """How many descriptors an attribute has."""
        return self._get(name, "BACKEND_DESCRIPTOR", None)

    def descriptors(self, name: str, kind: str, most: int = 1) -> list[Descriptor]:
        """An attribute of descriptors. cuDNN fills in empty ones that the caller has made."""
        blanks = [Descriptor(self._library, kind, self) for _ in range(most)]
        return blanks and blanks[: self._get(name, "BACKEND_DESCRIPTOR", _array("BACKEND_DESCRIPTOR", blanks))]

    def _get(self, name: str, type_name: str, array: ctypes.Array[Any] | None) -> int:
        count = c_int64()
        arguments = (*_codes(name, type_name), len(array or ()), ctypes.byref(count), array)
        self._library.call("cudnnBackendGetAttribute", self.pointer, *arguments)
        return count.value


def _codes(name: str, type_name: str) -> tuple[int, int]:
    return CONSTANTS[f"ATTR_{name}"], CONSTANTS[f"TYPE_{type_name}"]


def _array(type_name: str, elements: Sequence[float | Descriptor]) -> ctypes.Array[Any]:
    values = [each.pointer if isinstance(each, Descriptor) else each for each in elements]
    return (_C_TYPES.get(type_name, c_int) * len(values))(*values)


class Handle:
    """cuDNN's context on the current device. One thread may use it at a time."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.pointer = library.create("cudnnCreate")
        self._stream = 0

    def execute(self, plan: Descriptor, variant_pack: Descriptor, stream: int) -> None:
        """Queue a plan's work on a stream, which may be capturing."""
        if stream != self._stream:
            self.library.call("cudnnSetStream", self.pointer, stream)
            self._stream = stream
        self.library.call("cudnnBackendExecute", self.pointer, plan.pointer, variant_pack.pointer)

    def close(self) -> None:
        """Destroy the handle. This waits for the whole device."""
        self.library.call("cudnnDestroy", self.pointer)
