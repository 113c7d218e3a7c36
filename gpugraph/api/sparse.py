"""`tf.sparse`."""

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

_namespaces.complete(__name__)
