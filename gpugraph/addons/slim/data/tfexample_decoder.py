"""Decoding Example records: each item has a handler, which makes it from some of the parsed features."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpugraph.addons.slim.data.providers import DataDecoder
from gpugraph.framework import dtypes, sparse_tensor, tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.inputs.parsing.decoding import decode_raw
from gpugraph.inputs.parsing.examples import Feature, FixedLenFeature, parse_single_example
from gpugraph.ops.array import shapes
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.functional import map_fn
from gpugraph.ops.image.codecs import decode_jpeg
from gpugraph.ops.image.files import decode_image
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import reduce_prod
from gpugraph.ops.sparse.structure import sparse_reshape, sparse_tensor_to_dense
from gpugraph.ops.strings import substr

Features = Mapping[str, Any]  # dense or sparse tensors, by key
Keys = str | Sequence[str]


def _listed(keys: Keys) -> list[str]:
    return [keys] if isinstance(keys, str) else list(keys)


def _dense(value: Any, default: Operand = 0) -> tensor.Tensor:
    return sparse_tensor_to_dense(value, default) if isinstance(value, sparse_tensor.SparseTensor) else value


class ItemHandler(ABC):
    """Makes one item from the features that `keys` names."""

    def __init__(self, keys: Keys) -> None:
        self._keys = _listed(keys)

    @property
    def keys(self) -> list[str]:
        return self._keys

    @abstractmethod
    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        """The item."""


class ItemHandlerCallback(ItemHandler):
    """The item that `func` makes of the features."""

    def __init__(self, keys: Keys, func: Callable[[Features], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    """A row of four coordinates for each box. The keys are by default ymin, xmin, ymax and xmax, after `prefix`."""

    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        keys = ["ymin", "xmin", "ymax", "xmax"] if keys is None else keys
        if len(keys) != 4:
            raise ValueError(f"BoundingBox expects 4 keys, but got {len(keys)}.")
        super().__init__([prefix + key for key in keys])

    def tensors_to_item(self, keys_to_tensors: Features) -> tensor.Tensor:
        sides = [keys_to_tensors[key] for key in self.keys]
        sides = [side.values if isinstance(side, sparse_tensor.SparseTensor) else side for side in sides]
        return shapes.transpose(concat([shapes.expand_dims(side, 0) for side in sides], 0))


class Tensor(ItemHandler):
    """A feature as a dense tensor, in `shape` or in the one that the features `shape_keys` hold."""

    def __init__(
        self, tensor_key: str, shape_keys: Keys | None = None, shape: Operand | None = None, default_value: Operand = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Give either shape_keys or shape, not both.")
        super().__init__([tensor_key, *_listed(shape_keys or ())])
        self._shape = shape
        self._default_value = default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> tensor.Tensor:
        value, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = shapes.reshape(stack([_dense(each) for each in sizes]), [-1]) if sizes else self._shape
        if shape is not None:
            is_sparse = isinstance(value, sparse_tensor.SparseTensor)
            value = sparse_reshape(value, shape) if is_sparse else shapes.reshape(value, shape)
        return _dense(value, self._default_value)


class LookupTensor(Tensor):
    """What a table has for each element of a feature."""

    def __init__(
        self,
        tensor_key: str,
        table: Any,
        shape_keys: Keys | None = None,
        shape: Operand | None = None,
        default_value: Operand = "",
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Features) -> tensor.Tensor:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """The item of `handler`, or that of `backup` if the first is empty."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        if not (isinstance(handler, ItemHandler) and isinstance(backup, ItemHandler)):
            raise ValueError(f"Both handlers must be ItemHandlers: {handler!r}, {backup!r}")
        super().__init__(handler.keys + backup.keys)
        self._handler = handler
        self._backup = backup

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        is_empty = equal(reduce_prod(shapes.shape(item)), 0)
        return cond(is_empty, lambda: self._backup.tensors_to_item(keys_to_tensors), lambda: item)


class SparseTensor(ItemHandler):
    """A sparse tensor from one feature of positions and one of values. With `densify`, it is made dense."""

    def __init__(
        self,
        indices_key: str | None = None,
        values_key: str | None = None,
        shape_key: str | None = None,
        shape: Operand | None = None,
        densify: bool = False,
        default_value: Operand = 0,
    ) -> None:
        super().__init__([indices_key or "indices", values_key or "values", *_listed(shape_key or ())])
        self._shape = shape
        self._densify = densify
        self._default_value = default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        places, values, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = _dense(sizes[0]) if sizes else self._shape
        indices = concat([places.indices[:, :-1], shapes.reshape(cast(places.values, dtypes.int64), [-1, 1])], 1)
        item = sparse_tensor.SparseTensor(indices, values.values, places.dense_shape if shape is None else shape)
        return _dense(item, self._default_value) if self._densify else item


class Image(ItemHandler):
    """A decoded image, or with `repeated` a stack of them. If the format is "raw", the bytes are the pixels."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Operand | None = None,
        channels: int = 3,
        dtype: DTypeLike = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape = shape
        self._channels = channels
        self._dtype = dtype
        self._repeated = repeated
        self._dct_method = dct_method

    def tensors_to_item(self, keys_to_tensors: Features) -> tensor.Tensor:
        contents, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return map_fn(lambda each: self._decoded(each, kind), contents, dtype=self._dtype)
        return self._decoded(contents, kind)

    def _decoded(self, contents: tensor.Tensor, kind: tensor.Tensor) -> tensor.Tensor:
        def compressed() -> tensor.Tensor:
            image = cond(
                equal(substr(contents, 0, 3), b"\xff\xd8\xff"),
                lambda: decode_jpeg(contents, self._channels, dct_method=self._dct_method),
                lambda: decode_image(contents, self._channels),
                name="cond_jpeg",
            )
            return cast(image, self._dtype)

        is_raw = equal(kind, "raw") | equal(kind, "RAW")
        image = cond(is_raw, lambda: decode_raw(contents, self._dtype), compressed, name="case")
        if self._shape is not None:
            return shapes.reshape(image, self._shape)
        image.set_shape([None, None, self._channels or None])
        return image


class TFExampleDecoder(DataDecoder):
    """Parses an Example by `keys_to_features`, and makes each item with its handler."""

    def __init__(self, keys_to_features: Mapping[str, Feature], items_to_handlers: Mapping[str, ItemHandler]) -> None:
        self._keys_to_features = keys_to_features
        self._items_to_handlers = items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._items_to_handlers)

    def decode(self, serialized_example: Operand, items: Sequence[str] | None = None) -> list[Any]:
        """The tensors of some of an Example's items; by default of all."""
        parsed: dict[str, Any] = dict(parse_single_example(serialized_example, self._keys_to_features))
        for key, feature in self._keys_to_features.items():
            if isinstance(feature, FixedLenFeature):
                parsed[key] = shapes.reshape(parsed[key], parsed[key].shape)
        handlers = [self._items_to_handlers[item] for item in items or self._items_to_handlers]
        return [handler.tensors_to_item({key: parsed[key] for key in handler.keys}) for handler in handlers]
