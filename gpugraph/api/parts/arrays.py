"""The public names of the array, sparse, string and lookup ops."""

from gpugraph.framework.sparse_tensor import SparseTensor, SparseTensorValue
from gpugraph.ops import filling, gathering, joining, padding, selecting, shapes, slicing


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_ARRAY_OPS = {
    **_named(shapes, "shape shape_n size rank reshape expand_dims squeeze transpose invert_permutation broadcast_to"),
    **_named(shapes, "broadcast_dynamic_shape broadcast_static_shape bitcast"),
    **_named(filling, "fill zeros ones zeros_like ones_like tile one_hot"),
    **_named(joining, "stack unstack concat split"),
    **_named(selecting, "where where_v2 boolean_mask"),
    **_named(gathering, "gather batch_gather gather_nd scatter_nd"),
    **_named(gathering, "tensor_scatter_update tensor_scatter_add tensor_scatter_sub"),
    "slice": slicing.slice_,
    "strided_slice": slicing.strided_slice,
    "pad": padding.pad,
    "newaxis": None,
}
_RANGES = {"range": filling.range_, "linspace": filling.linspace, "lin_space": filling.linspace}

EXPORTS = {
    "": {
        **_ARRAY_OPS,
        **_RANGES,
        "ensure_shape": shapes.ensure_shape,
        "SparseTensor": SparseTensor,
        "SparseTensorValue": SparseTensorValue,
    },
    "python.ops.array_ops": _ARRAY_OPS,
    "python.ops.math_ops": _RANGES,
}
