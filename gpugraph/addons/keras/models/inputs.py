"""Where a Model's tensors begin."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gpugraph.addons.keras.backend import settings, tensors
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Size
from gpugraph.networks.layers.calls import History, Node
from gpugraph.networks.layers.engine import BaseLayer


class InputLayer(BaseLayer):
    """The layer of a placeholder, or of `input_tensor`. `input_shape` leaves out the batch's axis."""

    def __init__(
        self,
        input_shape: Iterable[Size] | int | None = None,
        batch_size: int | None = None,
        dtype: DTypeLike | None = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        ragged: bool = False,
        **kwargs: Any,
    ) -> None:
        shape = kwargs.pop("batch_input_shape", None)
        if kwargs:
            raise ValueError(f"An input takes no argument {', '.join(sorted(kwargs))}.")
        if input_shape is not None:
            if shape is not None:
                raise ValueError("Give an input's shape either with the batch's axis or without, but not both.")
            shape = (batch_size, *([input_shape] if isinstance(input_shape, int) else input_shape))
        name = name or f"input_{settings.get_uid('input')}"
        if input_tensor is None:
            input_tensor = tensors.placeholder(shape, None, dtype, sparse, name, ragged)
        elif dtype is not None and input_tensor.dtype != as_dtype(dtype):
            raise ValueError(f"The dtype is {as_dtype(dtype).name}, but the tensor's is {input_tensor.dtype.name}.")
        super().__init__(name=name, dtype=input_tensor.dtype, batch_input_shape=tensors.int_shape(input_tensor))
        self.sparse = sparse
        self.ragged = ragged
        self.built = self.supports_masking = True
        node = Node(self, [input_tensor], [input_tensor], {})
        node._sources = []
        node._is_symbolic = True
        self._inbound_nodes.append(node)
        vars(input_tensor)["_keras_history"] = History(self, 0, 0)

    @property
    def input(self) -> Any:
        return self.output

    @property
    def output(self) -> Any:
        return self._inbound_nodes[0].output_tensors[0]

    def get_config(self) -> dict[str, Any]:
        names = ("dtype", "sparse", "ragged", "name")
        return {"batch_input_shape": self._batch_input_shape} | {name: getattr(self, name) for name in names}


def Input(
    shape: Iterable[Size] | int | None = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: DTypeLike | None = None,
    sparse: bool = False,
    tensor: Tensor | None = None,
    ragged: bool = False,
    **kwargs: Any,
) -> Any:
    """A placeholder, or `tensor`, from which a Model can begin. `shape` leaves out the batch's axis."""
    if "batch_shape" in kwargs:
        kwargs["batch_input_shape"] = kwargs.pop("batch_shape")
    if shape is None and tensor is None and kwargs.get("batch_input_shape") is None:
        raise ValueError("Input needs a `shape`, a `batch_shape` or a `tensor`.")
    return InputLayer(shape, batch_size, dtype, tensor, sparse, name, ragged, **kwargs).output
