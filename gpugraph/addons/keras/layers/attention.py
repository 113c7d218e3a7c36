"""Attention of a batch of queries over a batch of values: Luong's and Bahdanau's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.addons.keras.layers.base import as_shapes
from gpugraph.addons.keras.types import Shapes
from gpugraph.framework import dtypes
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.networks.layers.arguments import known_size
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.types import Nested
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import logical_and, logical_not
from gpugraph.ops.math.elementary import tanh
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.math.scans import cumsum
from gpugraph.ops.nn.activations import softmax


class _Attention(BaseLayer):
    def __init__(self, use_scale: bool, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_scale = use_scale
        self.causal = causal
        self.supports_masking = True

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: Sequence[Tensor], mask: Sequence[Tensor | None] | None = None) -> Tensor:
        if not (isinstance(inputs, list | tuple) and len(inputs) in (2, 3)):
            raise ValueError(f"Layer {self.name} takes the list [query, value] or [query, value, key], not {inputs}.")
        if not (mask is None or (isinstance(mask, list | tuple) and len(mask) >= 2)):
            raise ValueError(f"Layer {self.name} takes the masks [query_mask, value_mask], not {mask}.")
        query_mask, value_mask = mask[:2] if mask else (None, None)
        scores = self._scores(inputs[0], inputs[-1])
        is_seen = None if value_mask is None else shapes.expand_dims(value_mask, -2)
        if self.causal:
            is_past = _lower_triangle(scores)
            is_seen = is_past if is_seen is None else logical_and(is_seen, is_past)
        if is_seen is not None:
            scores -= 1e9 * cast(logical_not(is_seen), scores.dtype)
        outputs = matmul(softmax(scores), inputs[1])
        return outputs if query_mask is None else outputs * cast(shapes.expand_dims(query_mask, -1), outputs.dtype)

    def compute_mask(self, inputs: Nested, mask: Any = None) -> Tensor | None:
        return mask[0] if mask else None

    def compute_output_shape(self, input_shape: Shapes) -> TensorShape:
        query, value, *_ = as_shapes(input_shape)
        return query[:-1].concatenate(value[-1:])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"causal": self.causal}


def _lower_triangle(scores: Tensor) -> Tensor:
    sizes = shapes.shape(scores)
    shape = joining.concat([filling.ones_like(sizes[:-2]), sizes[-2:]], 0)
    rows, columns = (cumsum(filling.ones(shape, dtypes.int32), axis) for axis in (-2, -1))
    return rows >= columns


class Attention(_Attention):
    """Weighs the values by the softmax of `query @ key.T`. With `causal=True`, no query sees a later value."""

    def __init__(self, use_scale: bool = False, **kwargs: Any) -> None:
        super().__init__(use_scale, **kwargs)

    def build(self, input_shape: Shapes) -> None:
        self.scale = self.add_weight("scale", (), initializer="ones") if self.use_scale else None
        self.built = True

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = matmul(query, key, transpose_b=True)
        return scores if self.scale is None else scores * self.scale


class AdditiveAttention(_Attention):
    """`Attention` whose scores are `sum(scale * tanh(query + key))`."""

    def __init__(self, use_scale: bool = True, **kwargs: Any) -> None:
        super().__init__(use_scale, **kwargs)

    def build(self, input_shape: Shapes) -> None:
        self.scale = self.add_weight("scale", [known_size(as_shapes(input_shape)[1], -1)]) if self.use_scale else 1.0
        self.built = True

    def _scores(self, query: Tensor, key: Tensor) -> Tensor:
        return reduce_sum(self.scale * tanh(shapes.expand_dims(query, -2) + shapes.expand_dims(key, -3)), -1)
