"""`tf.contrib.nccl`: reductions over the GPUs of one process, for programs with a tower on each.

The values meet on one device and are copied back from there, so every tower gets the same bits.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from gpugraph.framework.scopes import device
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array.core import identity
from gpugraph.ops.math import arithmetic


def _reduced(tensors: Sequence[Tensor], combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    if not tensors:
        raise ValueError("There are no tensors to reduce.")
    for tensor in tensors:
        if not tensor.device:
            raise ValueError(f"{tensor.name} needs a device, since its result goes there.")
    with device(tensors[0].device):
        return functools.reduce(combine, tensors)


def _to_all(result: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    copies = []
    for tensor in tensors:
        with device(tensor.device):
            copies.append(identity(result))
    return copies


def all_sum(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The sum of the tensors, on the device of each."""
    return _to_all(_reduced(tensors, arithmetic.add), tensors)


def all_prod(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The product of the tensors, on the device of each."""
    return _to_all(_reduced(tensors, arithmetic.multiply), tensors)


def all_min(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The elementwise minimum of the tensors, on the device of each."""
    return _to_all(_reduced(tensors, arithmetic.minimum), tensors)


def all_max(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The elementwise maximum of the tensors, on the device of each."""
    return _to_all(_reduced(tensors, arithmetic.maximum), tensors)


def reduce_sum(tensors: Sequence[Tensor]) -> Tensor:
    """The sum of the tensors, on the device of the first."""
    return _reduced(tensors, arithmetic.add)


def broadcast(tensor: Tensor) -> Tensor:
    """`tensor`, for ops on other devices to read."""
    return _to_all(_reduced([tensor], arithmetic.add), [tensor])[0]
