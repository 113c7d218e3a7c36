"""Feature crosses: for each row, every way to take one feature from each of some matrices."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import DType, int64, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.math import casts

DEFAULT_HASH_KEY = 0xDECAFCAFFE
_FEATURES = frozenset({int64, string})


def _define_cross(op_type: str, dense: str, **key: type) -> None:
    define(
        op_type,
        f"indices: N*int64, values: sparse_types, shapes: N*int64, {dense}: dense_types",
        "output_indices: int64, output_values: out_type, output_shape: int64",
        {
            "hashed_output": bool,
            "num_buckets": int,
            **key,
            "sparse_types": Attr(list[DType], allowed=_FEATURES),
            "dense_types": Attr(list[DType], allowed=_FEATURES),
            "out_type": _FEATURES,
            "internal_type": _FEATURES,
        },
        shape=lambda op: [[None, 2], [None], [2]],
        grad=NOT_DIFFERENTIABLE,
    )


_define_cross("SparseCross", "dense_inputs", hash_key=int)
_define_cross("SparseFeatureCross", "dense")  # these two are tf.contrib's
_define_cross("SparseFeatureCrossV2", "dense", hash_key=int)


def _crossed(
    op_type: str,
    inputs: Sequence[Tensor | SparseTensor],
    is_hashed: bool,
    num_buckets: int,
    name: str | None,
    **key: int,
) -> SparseTensor:
    if not isinstance(inputs, list | tuple) or not all(isinstance(each, Tensor | SparseTensor) for each in inputs):
        raise TypeError(f"inputs must be a list of Tensors and SparseTensors, not {inputs!r}.")
    if num_buckets < 0:
        raise ValueError(f"num_buckets must not be negative, but is {num_buckets}.")
    sparse = [each for each in inputs if isinstance(each, SparseTensor)]
    features = [each.values for each in sparse] + [each for each in inputs if isinstance(each, Tensor)]
    features = [each if each.dtype.base_dtype is string else casts.cast(each, int64) for each in features]
    outputs = apply_op(
        op_type,
        [each.indices for each in sparse],
        features[: len(sparse)],
        [each.dense_shape for each in sparse],
        features[len(sparse) :],
        hashed_output=is_hashed,
        num_buckets=num_buckets,
        **key,
        out_type=int64 if is_hashed else string,
        internal_type=int64 if any(each.dtype is int64 for each in features) else string,
        name=name,
    )
    return SparseTensor(*outputs)


def sparse_cross(inputs: Sequence[Tensor | SparseTensor], name: str | None = None) -> SparseTensor:
    """Each row's crosses as strings such as "a_X_b", with the features of the sparse inputs first."""
    return _crossed("SparseCross", inputs, False, 0, name, hash_key=DEFAULT_HASH_KEY)


def sparse_cross_hashed(
    inputs: Sequence[Tensor | SparseTensor], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """The hashes of each row's crosses, which are TF's, modulo `num_buckets` unless that is 0."""
    return _crossed("SparseCross", inputs, True, num_buckets, name, hash_key=hash_key or DEFAULT_HASH_KEY)


def sparse_feature_cross(
    inputs: Sequence[Tensor | SparseTensor],
    hashed_output: bool = False,
    num_buckets: int = 0,
    name: str | None = None,
    hash_key: int | None = None,
) -> SparseTensor:
    """`sparse_cross`, or `sparse_cross_hashed` if `hashed_output`. No `hash_key` selects TF's first, weaker hash."""
    if hash_key:
        return _crossed("SparseFeatureCrossV2", inputs, hashed_output, num_buckets, name, hash_key=hash_key)
    return _crossed("SparseFeatureCross", inputs, hashed_output, num_buckets, name)
