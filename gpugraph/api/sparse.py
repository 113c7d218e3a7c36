"""`tf.sparse`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.sparse_tensor import SparseTensor as SparseTensor
from gpugraph.ops.math import segments as _segments
from gpugraph.ops.sparse import structure as _sparse, sparse_math as _sparse_math
from gpugraph.ops.sparse.structure import from_dense as from_dense

add = _sparse_math.sparse_add
concat = _sparse.sparse_concat
fill_empty_rows = _sparse.sparse_fill_empty_rows
matmul = _sparse_math.sparse_tensor_dense_matmul
placeholder = _sparse.sparse_placeholder
reduce_sum = _sparse_math.sparse_reduce_sum
reorder = _sparse.sparse_reorder
reshape = _sparse.sparse_reshape
retain = _sparse.sparse_retain
segment_mean = _segments.sparse_segment_mean
segment_sqrt_n = _segments.sparse_segment_sqrt_n
segment_sum = _segments.sparse_segment_sum
slice = _sparse.sparse_slice
sparse_dense_matmul = _sparse_math.sparse_tensor_dense_matmul
to_dense = _sparse.sparse_tensor_to_dense
to_indicator = _sparse.sparse_to_indicator
transpose = _sparse.sparse_transpose

if _typing.TYPE_CHECKING:
    from gpugraph.inputs.accumulators import SparseConditionalAccumulator as SparseConditionalAccumulator
    from gpugraph.ops.sparse.crosses import sparse_cross as cross, sparse_cross_hashed as cross_hashed
    from gpugraph.ops.sparse.extremes import (
        sparse_maximum as maximum, sparse_minimum as minimum, sparse_reduce_max as reduce_max,
        sparse_reduce_max_sparse as reduce_max_sparse, sparse_reduce_sum_sparse as reduce_sum_sparse,
        sparse_softmax as softmax,
    )
    from gpugraph.ops.sparse.layout import (
        sparse_expand_dims as expand_dims, sparse_eye as eye, sparse_mask as mask, sparse_reset_shape as reset_shape,
        sparse_split as split,
    )
    from gpugraph.ops.sparse.structure import sparse_merge as merge

_namespaces.complete(__name__)
