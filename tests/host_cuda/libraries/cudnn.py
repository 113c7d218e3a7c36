"""The work behind native/cudnn.cpp, the library that cuda.pathfinder finds as "cudnn".

The real cuDNN checks every descriptor, ranks its engines and builds the plans: it needs no GPU for that, if it is
given a card's properties in place of a handle. Only the handle and `cudnnBackendExecute` are stand-ins.
"""

import ctypes
import dataclasses
import functools
import json
import re
from collections.abc import Callable
from ctypes import c_int, c_int64, c_longlong, c_void_p
from pathlib import Path

import numpy as np

from ..cards import CUDA_VERSION, Card
from ..machine import Machine
from ..memory import view
from ..toolchain import NATIVE, build_library
from . import gemm
from .cudnn_execution import Attributes, Execution

_Handler = ctypes.CFUNCTYPE(c_int, ctypes.c_char_p, c_int, ctypes.POINTER(c_longlong))
_POINTERS = ("INT64", "HANDLE", "VOID_PTR", "BACKEND_DESCRIPTOR")
_DTYPES = {"FLOAT": np.float32, "DOUBLE": np.float64, **dict.fromkeys(_POINTERS, np.int64)}  # or else an enum
# By compute capability: multiprocessors, a block's shared memory, the L2 cache, and the two clocks in kHz.
_HARDWARE = {(9, 0): (132, 227 << 10, 50 << 20, 1980000, 2619000), (8, 0): (108, 163 << 10, 40 << 20, 1410000, 1593000)}


def header_directory() -> Path:
    import nvidia.cudnn

    return Path(nvidia.cudnn.__path__[0]) / "include"


@functools.cache
def header() -> str:
    """The real cudnn_graph.h, without comments."""
    return re.sub(r"/\*.*?\*/", "", (header_directory() / "cudnn_graph.h").read_text(), flags=re.DOTALL)


@functools.cache
def constants() -> dict[str, int]:
    """Its enumerators, less the prefix CUDNN_."""
    found = re.findall(r"\bCUDNN_(\w+)\s+(?:CUDNN_DEPRECATED_ENUM\s+)?=\s*(\d+)", header())
    return {name: int(value) for name, value in found}


@functools.cache
def _name(prefix: str, value: int) -> str:
    (name, *_) = (name for name, each in constants().items() if each == value and name.startswith(prefix))
    return name.removeprefix(prefix)


def _properties(card: Card) -> bytes:
    multiprocessors, shared_memory, cache, clock, memory_clock = _HARDWARE[card.compute_capability]
    major, minor = card.compute_capability
    properties = {
        "deviceVer": 100 * major + 10 * minor,
        "deviceName": card.name,
        "driverVer": CUDA_VERSION,
        "multiProcessorCount": multiprocessors,
        "warpSize": 32,
        "maxSharedMemoryPerBlock": 48 << 10,
        "maxSharedMemoryPerBlockOptin": shared_memory,
        "reservedSharedMemoryPerBlock": 1 << 10,
        "maxRegistersPerSM": 1 << 16,
        "regsPerBlock": 1 << 16,
        "maxCtasPerSM": 32,
        "maxThreadsPerSM": 2048,
        "maxThreadsPerBlock": 1024,
        "maxBlockSize": [1024, 1024, 64],
        "maxGridSize": [2**31 - 1, 65535, 65535],
        "supportCoopLaunch": 1,
        "totalGlobalMem": 80 << 30,
        "l2CacheSize": cache,
        "memoryBusWidth": 5120,
        "smClockRateKHz": clock,
        "memClockRateKHz": memory_clock,
        **dict.fromkeys(["oversizedSharedMemoryPerBlock", "smCountOrigin", "isTccDriver", "cudaDeviceId"], 0),
        "pciDeviceId": 0,
    }
    return json.dumps(properties).encode() + b"\0"


@dataclasses.dataclass
class CudnnHandle:
    card: Card
    stream: int = 0


class Binding:
    """Methods in camel case implement the C functions of the same name. Each gives a status, or None for success."""

    def __init__(self, machine: Machine, load_real: Callable) -> None:
        self._machine = machine
        self._load_real = load_real
        self._handler = _Handler(self._dispatch)
        self._attributes: dict[int, Attributes] = {}  # what each live descriptor has been given
        self._devices: dict[Card, int] = {}

    @functools.cached_property
    def library(self) -> ctypes.CDLL:
        flags = (f"-I{directory}" for directory in (header_directory(), gemm.header_directory()))
        library = ctypes.CDLL(str(build_library((NATIVE / "cudnn.cpp").read_text(), *flags)))
        c_void_p.in_dll(library, "host_cuda_handler").value = ctypes.cast(self._handler, c_void_p).value
        return library

    @functools.cached_property
    def _real(self) -> ctypes.CDLL:
        return ctypes.CDLL(self._load_real("cudnn").abs_path)

    def _call(self, name: str, *arguments: int) -> int:
        """Calls the real library. Every argument is an integer or a pointer, so each takes one register."""
        status = getattr(self._real, name)(*map(c_int64, arguments))
        if status // 1000 * 1000 == constants()["STATUS_BAD_PARAM"]:
            self._machine.ledger.record(f"the real {name} returned {_name('STATUS_', status)}")
        return status

    def _dispatch(self, name: bytes, count: int, arguments: ctypes.Array) -> int:
        try:
            return getattr(self, name.decode())(*arguments[:count]) or 0
        except Exception as error:  # no exception can pass through C
            self._machine.ledger.record(f"{name.decode()}: {error}")
            return constants()["STATUS_EXECUTION_FAILED"]

    def _new(self, kind: str) -> int:
        pointer = c_void_p()
        self._call("cudnnBackendCreateDescriptor", constants()[f"BACKEND_{kind}_DESCRIPTOR"], ctypes.addressof(pointer))
        return pointer.value

    def _set(self, descriptor: int, name: str, type_name: str, elements: np.ndarray) -> None:
        codes = constants()[f"ATTR_{name}"], constants()[f"TYPE_{type_name}"]
        self._call("cudnnBackendSetAttribute", descriptor, *codes, elements.size, elements.ctypes.data)

    def _get(self, descriptor: int, name: str, type_name: str, elements: np.ndarray) -> list[int]:
        codes, count = (constants()[f"ATTR_{name}"], constants()[f"TYPE_{type_name}"]), c_int64()
        self._call(
            "cudnnBackendGetAttribute", descriptor, *codes, elements.size, ctypes.addressof(count), elements.ctypes.data
        )
        return elements[: count.value].tolist()

    def _device(self, card: Card) -> np.ndarray:
        if card not in self._devices:
            device = self._devices[card] = self._new("DEVICEPROP")
            self._set(device, "DEVICEPROP_JSON_REPRESENTATION", "CHAR", np.frombuffer(_properties(card), np.uint8))
            self._call("cudnnBackendFinalize", device)
        return np.array([self._devices[card]])

    def cudnnCreate(self, result: int) -> None:
        self._machine.scheduler.forbid_in_capture("cudnnCreate")
        c_void_p.from_address(result).value = self._machine.handles.add(CudnnHandle(self._machine.devices.current))

    def cudnnDestroy(self, handle: int) -> None:
        self._machine.scheduler.forbid_in_capture("cudnnDestroy")
        self._machine.handles.remove(handle, CudnnHandle)

    def cudnnSetStream(self, handle: int, stream: int) -> None:
        self._machine.handles.get(handle, CudnnHandle).stream = stream

    def cudnnGetLastErrorString(self, message: int, size: int) -> None:
        self._real.cudnnGetLastErrorString(c_void_p(message), c_int64(size))

    def cudnnBackendCreateDescriptor(self, kind: int, result: int) -> int:
        status = self._call("cudnnBackendCreateDescriptor", kind, result)
        self._attributes[c_void_p.from_address(result).value] = {"kind": _name("BACKEND_", kind)}
        return status

    def cudnnBackendDestroyDescriptor(self, descriptor: int) -> int:
        del self._attributes[descriptor]
        return self._call("cudnnBackendDestroyDescriptor", descriptor)

    def cudnnBackendSetAttribute(self, descriptor: int, name: int, kind: int, count: int, elements: int) -> int | None:
        type_name = _name("TYPE_", kind)
        values = view(elements, _DTYPES.get(type_name, np.int32), (count,)).tolist()
        attributes = self._attributes[descriptor]
        if type_name == "HANDLE":
            attributes["card"] = self._machine.handles.get(values[0], CudnnHandle).card
            return None
        if type_name == "BACKEND_DESCRIPTOR":
            values = [self._attributes[each] for each in values]
        elif type_name == "DATA_TYPE":
            values = [_name("DATA_", each) for each in values]
        attributes[_name("ATTR_", name)] = values
        return self._call("cudnnBackendSetAttribute", descriptor, name, kind, count, elements)

    def cudnnBackendGetAttribute(self, descriptor: int, name: int, kind: int, most: int, count: int, out: int) -> int:
        if _name("ATTR_", name) == "ENGINEHEUR_RESULTS":
            for config in view(out, np.int64, (most,)).tolist():
                self._attributes[config].update(self._attributes[descriptor], pointer=config)
        return self._call("cudnnBackendGetAttribute", descriptor, name, kind, most, count, out)

    def cudnnBackendFinalize(self, descriptor: int) -> int:
        attributes = self._attributes[descriptor]
        if attributes["kind"] == "ENGINEHEUR_DESCRIPTOR":
            card = attributes["ENGINEHEUR_OPERATION_GRAPH"][0]["card"]
            self._set(descriptor, "ENGINEHEUR_DEVICEPROP", "BACKEND_DESCRIPTOR", self._device(card))
        if attributes["kind"] != "EXECUTION_PLAN_DESCRIPTOR":
            return self._call("cudnnBackendFinalize", descriptor)
        self._machine.scheduler.forbid_in_capture("making a cuDNN plan")
        self._set(descriptor, "EXECUTION_PLAN_DEVICEPROP", "BACKEND_DESCRIPTOR", self._device(attributes["card"]))
        if not (status := self._call("cudnnBackendFinalize", descriptor)):
            size = self._get(descriptor, "EXECUTION_PLAN_WORKSPACE_SIZE", "INT64", np.zeros(1, np.int64))
            attributes.update(workspace_bytes=size[0], notes=self._notes(attributes["EXECUTION_PLAN_ENGINE_CONFIG"][0]))
        return status

    def _notes(self, config: Attributes) -> list[str]:
        engine = self._new("ENGINE")
        self._get(config["pointer"], "ENGINECFG_ENGINE", "BACKEND_DESCRIPTOR", np.array([engine]))
        notes = self._get(engine, "ENGINE_NUMERICAL_NOTE", "NUMERICAL_NOTE", np.zeros(64, np.int32))
        self._call("cudnnBackendDestroyDescriptor", engine)
        return [_name("NUMERICAL_NOTE_", note) for note in notes]

    def cudnnBackendExecute(self, handle: int, plan: int, variant_pack: int) -> None:
        machine, state = self._machine, self._machine.handles.get(handle, CudnnHandle)
        if not (state.card is machine.devices.current is self._attributes[plan]["card"]):
            raise ValueError("the handle or the plan belongs to another device")
        stream = machine.scheduler.local_stream(state.stream, "a convolution")
        execution = Execution(machine, self._attributes[plan], self._attributes[variant_pack])
        machine.scheduler.submit(stream, execution.work())


def install(machine: Machine) -> None:
    from cuda import pathfinder

    load_other = pathfinder.load_nvidia_dynamic_lib
    binding = Binding(machine, load_other)

    def load(libname: str) -> pathfinder.LoadedDL:
        if libname != "cudnn":
            return load_other(libname)
        load_other(libname)  # which raises if it is not installed
        return pathfinder.LoadedDL(binding.library._name, False, binding.library._handle, "host_cuda")

    pathfinder.load_nvidia_dynamic_lib = load
