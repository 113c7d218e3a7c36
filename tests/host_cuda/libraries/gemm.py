"""cuBLAS's matrix product, with its rules for sizes and types."""

import dataclasses
import functools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from ..machine import Machine
from ..memory import view
from ..streams import Stream, Work
from .modules import DATA_TYPES, transposed

_SINGLE = {(np.float32, np.float32), (np.complex64, np.complex64)}
_DOUBLE = {(np.float64, np.float64), (np.complex128, np.complex128)}
_HALF = {(np.float16, np.float16)}
# The types of the inputs and of the output that go with each compute type.
_ALLOWED_TYPES = {
    "CUBLAS_COMPUTE_16F": _HALF,
    "CUBLAS_COMPUTE_32F": _HALF | _SINGLE | {(np.float16, np.float32), (bfloat16, bfloat16), (bfloat16, np.float32)},
    "CUBLAS_COMPUTE_32F_FAST_TF32": _SINGLE,
    "CUBLAS_COMPUTE_64F": _DOUBLE,
}


def header_directory() -> str:
    from cuda import pathfinder

    return pathfinder.find_nvidia_header_directory("cublas")


@functools.cache
def constants() -> dict[str, int]:
    """The enumerators of the real header."""
    header = (Path(header_directory()) / "cublas_api.h").read_text()
    return {name: int(value) for name, value in re.findall(r"\b(CUBLAS_\w+) = (-?\d+)", header)}


class Refused(Exception):
    """A call for which cuBLAS returns an error status."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(f"CUBLAS_STATUS_{status}: {reason}")
        self.status = constants()[f"CUBLAS_STATUS_{status}"]


class Operand(NamedTuple):
    address: int
    data_type: int
    leading: int
    stride: int = 0


@dataclasses.dataclass
class Gemm:
    """C = alpha op(A) op(B) + beta C, for each of a batch. `alpha` and `beta` are addresses on the host."""

    op_a: int
    op_b: int
    m: int
    n: int
    k: int
    alpha: int
    a: Operand
    b: Operand
    beta: int
    c: Operand
    compute_type: int
    batch: int = 1

    @classmethod
    def from_ex(cls, *arguments: int) -> "Gemm":
        """From the arguments of cublasGemmEx that follow the handle."""
        a, b, c = Operand(*arguments[6:9]), Operand(*arguments[9:12]), Operand(*arguments[13:16])
        return cls(*arguments[:6], a, b, arguments[12], c, compute_type=arguments[16])

    @classmethod
    def from_strided_batched_ex(cls, *arguments: int) -> "Gemm":
        """From the arguments of cublasGemmStridedBatchedEx that follow the handle."""
        a, b, c = Operand(*arguments[6:10]), Operand(*arguments[10:14]), Operand(*arguments[15:19])
        return cls(*arguments[:6], a, b, arguments[14], c, batch=arguments[19], compute_type=arguments[20])

    def work(self, machine: Machine, stream: Stream, *, tf32_mode: bool = False, may_sum_in_half: bool = False) -> Work:
        """Checks the call and reads its scalars, as cuBLAS does before it returns."""
        compute = self._compute_name()
        if tf32_mode and compute == "CUBLAS_COMPUTE_32F" and np.dtype(DATA_TYPES[self.a.data_type]).itemsize > 2:
            compute += "_FAST_TF32"
        if min(self.m, self.n, self.k, self.batch) < 0 or not {self.op_a, self.op_b} <= {0, 1, 2}:
            raise Refused("INVALID_VALUE", "a GEMM has a negative size or an unknown operation")
        a = self._matrices(machine, stream, "a", (self.k, self.m) if self.op_a else (self.m, self.k))
        b = self._matrices(machine, stream, "b", (self.n, self.k) if self.op_b else (self.k, self.n))
        c = self._matrices(machine, stream, "c", (self.m, self.n))
        if c.size and any(np.shares_memory(c, operand) for operand in (a, b)):
            machine.ledger.fail("the output of a GEMM overlaps an input")
        if may_sum_in_half and c.itemsize == 2:
            machine.ledger.fail("a GEMM may add its partial sums in 16 bits; the math mode must disallow that")
        wide = np.promote_types(c.dtype, np.float32)
        scalar_type = c.dtype if compute.startswith("CUBLAS_COMPUTE_16F") else wide
        alpha, beta = (_host_scalar(machine, address, scalar_type) for address in (self.alpha, self.beta))
        load = round_to_tf32 if compute.endswith("TF32") else lambda x: x.astype(wide, copy=False)

        @np.errstate(all="ignore")
        def run() -> None:
            product = (transposed(load(b), self.op_b).mT @ transposed(load(a), self.op_a).mT).mT  # in C's layout
            if alpha != 1:
                product *= alpha
            c[...] = product + beta * c if beta else product

        machine.ledger.add(compute_types=[compute])
        addresses = [operand.address for operand, array in ((self.a, a), (self.b, b), (self.c, c)) if array.size]
        cost = {"gemm_flops": 2 * self.batch * self.m * self.n * self.k, "gemm_bytes": sum(map(_bytes, (a, b, c)))}
        return Work("a GEMM", machine.unless_counting(run), addresses, {"gemms": 1, **cost}, {"graph_gemms": 1, **cost})

    def _compute_name(self) -> str:
        names = {value: name for name, value in constants().items() if name.startswith("CUBLAS_COMPUTE_")}
        name = names.get(self.compute_type, f"compute type {self.compute_type}")
        a, b, c = (DATA_TYPES.get(operand.data_type) for operand in (self.a, self.b, self.c))
        if a is not b or (a, c) not in _ALLOWED_TYPES.get(name.removesuffix("_PEDANTIC"), ()):
            types = (self.a.data_type, self.b.data_type, self.c.data_type)
            raise Refused("NOT_SUPPORTED", f"no GEMM has data types {types} with {name}")
        return name

    def _matrices(self, machine: Machine, stream: Stream, name: str, shape: tuple[int, int]) -> np.ndarray:
        address, data_type, leading, stride = getattr(self, name)
        rows, columns = shape
        if leading < max(1, rows):
            raise Refused("INVALID_VALUE", f"ld{name} is {leading}, but must be at least {max(1, rows)}")
        array = view(address, DATA_TYPES[data_type], (self.batch, rows, columns), (stride, 1, leading))
        if array.size:
            extent = (self.batch - 1) * stride + (columns - 1) * leading + rows
            machine.memory.require_reachable(address, stream.card, "a GEMM", extent * array.itemsize)
        return array


def _bytes(matrices: np.ndarray) -> int:
    """A matrix that the whole batch shares counts once."""
    return (matrices if matrices.strides[0] else matrices[:1]).nbytes


def _host_scalar(machine: Machine, address: int, dtype: np.dtype) -> np.generic:
    block = machine.memory.find(address, "a GEMM")
    if not address or (block and block.card):
        raise Refused("INVALID_VALUE", "alpha and beta must be in host memory")
    return view(address, dtype, (1,))[0]


def round_to_tf32(array: np.ndarray) -> np.ndarray:
    """Keeps ten bits of the mantissa."""
    bits = np.ascontiguousarray(array).view(np.uint32)
    rounded = ((bits + 0x1000) & 0xFFFFE000).view(array.dtype)
    return np.where(np.isnan(array), array, rounded)
