"""Values of the dtype variant that hold some tensors or none. A branch of an If keeps its intermediates in them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape

_RULES: dict[str, Any] = {"shape": scalar_shape, "grad": NOT_DIFFERENTIABLE, "run_dependent": True}
_TRAITS = {"may_ask_for_gpu": True, "keeps": True}

define("OptionalFromValue", "components: Toutput_types", "optional: variant", {"Toutput_types": list[DType]}, **_RULES)
define("OptionalNone", "", "optional: variant", **_RULES)
define("OptionalHasValue", "optional: variant", "has_value: bool", **_RULES)
define(
    "OptionalGetValue",
    "optional: variant",
    "components: output_types",
    {"output_types": list[DType], "output_shapes": list[TensorShape]},
    **{**_RULES, "shape": lambda op: op.attrs["output_shapes"]},
)


@dataclass(frozen=True, eq=False)
class Optional:
    """What such a tensor holds in a run."""

    components: tuple[np.ndarray, ...] | None

    def as_array(self) -> np.ndarray:
        return np.array(self, object)


@host_kernel("OptionalFromValue", **_TRAITS)
def _from_value(xp: Namespace, *components: np.ndarray) -> np.ndarray:
    return Optional(components).as_array()


@host_kernel("OptionalNone", **_TRAITS)
def _none(xp: Namespace) -> np.ndarray:
    return Optional(None).as_array()


@host_kernel("OptionalHasValue", **_TRAITS)
def _has_value(xp: Namespace, optional: np.ndarray) -> np.ndarray:
    return np.array(resolved(optional, Optional).components is not None)


@host_kernel("OptionalGetValue", **_TRAITS)
def _get_value(xp: Namespace, optional: np.ndarray, *, output_types: tuple[np.dtype, ...]) -> tuple[np.ndarray, ...]:
    components = resolved(optional, Optional).components
    if components is None:
        raise ValueError("The optional has no value.")
    if tuple(each.dtype for each in components) != output_types:
        raise ValueError(f"The optional holds {[each.dtype.name for each in components]}, not {output_types}.")
    return components
