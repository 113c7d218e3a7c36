"""What a cuDNN plan computes, from its descriptors' attributes alone, as cudnn_graph.h defines them."""

import itertools
import math
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from ..machine import Machine
from ..memory import view
from ..streams import Work
from .gemm import round_to_tf32

Attributes = dict[str, Any]  # of one descriptor, by their names in the header

_DTYPES = {"FLOAT": np.float32, "DOUBLE": np.float64, "HALF": np.float16, "BFLOAT16": bfloat16}
_CROSS_CORRELATION = 1
_SPOILED_WORKSPACE_BYTES = 1 << 20


class Execution:
    """One call of cudnnBackendExecute."""

    def __init__(self, machine: Machine, plan: Attributes, variant_pack: Attributes) -> None:
        self._machine = machine
        self._plan = plan
        (config,) = plan["EXECUTION_PLAN_ENGINE_CONFIG"]
        (operation,) = config["ENGINEHEUR_OPERATION_GRAPH"][0]["OPERATIONGRAPH_OPS"]
        parts = {name.rpartition("_")[2]: values[0] for name, values in operation.items() if name.isupper()}
        self._window, self._alpha, self._beta = parts["DESC"], parts["ALPHA"], parts["BETA"]
        self._computed = "X" if "DX" in parts else "W" if "DW" in parts else "Y"
        addresses = dict(
            zip(variant_pack["VARIANT_PACK_UNIQUE_IDS"], variant_pack["VARIANT_PACK_DATA_POINTERS"], strict=True)
        )
        self._arrays = {name: self._array(parts.get(name) or parts[f"D{name}"], addresses) for name in "XWY"}
        self._workspace = self._memory(
            *variant_pack["VARIANT_PACK_WORKSPACE"], np.uint8, [plan["workspace_bytes"]], [1]
        )
        written = [self._arrays[self._computed], self._workspace]
        pairs = itertools.product(written, self._arrays.values())
        if any(a is not b and np.may_share_memory(a, b) for a, b in pairs):
            raise ValueError("its result or its workspace overlaps another array")

    def _array(self, tensor: Attributes, addresses: dict[int, int]) -> np.ndarray:
        address = addresses[tensor["TENSOR_UNIQUE_ID"][0]]
        if address % tensor["TENSOR_BYTE_ALIGNMENT"][0]:
            raise ValueError("an array lacks the alignment that its descriptor promises")
        dtype = _DTYPES[tensor["TENSOR_DATA_TYPE"][0]]
        return self._memory(address, dtype, tensor["TENSOR_DIMENSIONS"], tensor["TENSOR_STRIDES"])

    def _memory(self, address: int, dtype: type, shape: list[int], strides: list[int]) -> np.ndarray:
        array = view(address, dtype, shape, strides)
        if array.size:
            extent = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
            self._machine.memory.require_reachable(
                address, self._plan["card"], "a convolution", extent * array.itemsize
            )
        return array

    def work(self) -> Work:
        _, filters, output = arrays = list(self._arrays.values())
        cost = {
            "convolution_flops": 2 * output.size * math.prod(filters.shape[1:]),
            "convolution_bytes": sum(each.nbytes for each in arrays),
        }
        sum_type = self._window["CONVOLUTION_COMP_TYPE"][0]
        self._machine.ledger.add(convolution_engines=[(output.dtype.name, sum_type, *self._plan["notes"])])
        addresses = [each.ctypes.data for each in (*arrays, self._workspace) if each.size]
        run = self._machine.unless_counting(np.errstate(all="ignore")(self._run))
        return Work("a convolution", run, addresses, {"convolutions": 1, **cost}, {"graph_convolutions": 1, **cost})

    def _run(self) -> None:
        if self._workspace.size:
            self._workspace[:_SPOILED_WORKSPACE_BYTES] = self._workspace[-_SPOILED_WORKSPACE_BYTES:] = 0xFF
        result = self._arrays[self._computed]
        value = self._alpha * self._convolved().reshape(result.shape)
        result[...] = value + self._beta * result if self._beta else value

    def _loaded(self, name: str) -> np.ndarray:
        array, sum_type = self._arrays[name], _DTYPES[self._window["CONVOLUTION_COMP_TYPE"][0]]
        if name == self._computed:
            return np.zeros(array.shape, sum_type)
        if array.dtype == np.float32 and "TENSOR_CORE" in self._plan["notes"]:
            array = round_to_tf32(array)
        return array.astype(sum_type)

    def _convolved(self) -> np.ndarray:
        """X is [N, G*C, ...], W is [G*K, C, ...] and Y is [N, G*K, ...]. One product for each tap."""
        x, w, y = map(self._loaded, "XWY")
        names = ("PRE_PADDINGS", "POST_PADDINGS", "FILTER_STRIDES", "DILATIONS")
        before, after, strides, dilations = (self._window[f"CONVOLUTION_{name}"] for name in names)
        if self._window["CONVOLUTION_CONV_MODE"] != [_CROSS_CORRELATION]:
            raise ValueError("only cross-correlation is emulated")
        groups, sizes, positions = x.shape[1] // w.shape[1], x.shape[2:], y.shape[2:]
        x = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)])
        x = x.reshape(len(x), groups, -1, *x.shape[2:])
        w = w.reshape(groups, -1, *w.shape[1:])
        y = y.reshape(len(y), groups, -1, math.prod(positions))
        for tap in np.ndindex(w.shape[3:]):
            axes = zip(tap, dilations, positions, strides, strict=True)
            covered = x[..., *(slice(at * gap, at * gap + count * step, step) for at, gap, count, step in axes)]
            columns, weights = covered.reshape(*covered.shape[:3], -1), w[..., *tap]
            if self._computed == "Y":
                y += weights @ columns
            elif self._computed == "W":
                weights += (y @ columns.mT).sum(0)
            else:
                covered += (weights.mT @ y).reshape(covered.shape)
        unpadded = x[..., *(slice(start, start + size) for start, size in zip(before, sizes, strict=True))]
        return {"X": unpadded, "W": w, "Y": y}[self._computed]
