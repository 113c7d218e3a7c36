"""The public names of the array, sparse, string and lookup ops."""

from gpugraph.framework import sparse_tensor
from gpugraph.ops import (
    callbacks,
    diagonals,
    filling,
    gathering,
    joining,
    lookup,
    padding,
    partitions,
    reordering,
    selecting,
    shapes,
    slicing,
    sparse,
    sparse_math,
    strings,
)


def _named(module: object, names: str) -> dict[str, object]:
    """Each word is a name in `module`, or `public=name` where the two differ."""
    return {word.partition("=")[0]: getattr(module, word.rpartition("=")[2]) for word in names.split()}


_MANIP = {
    **_named(shapes, "reshape"),
    **_named(filling, "tile"),
    **_named(gathering, "gather_nd scatter_nd"),
    **_named(reordering, "reverse roll"),
}
_ARRAY_OPS = {
    **_MANIP,
    **_named(shapes, "shape shape_n size rank expand_dims squeeze transpose invert_permutation broadcast_to"),
    **_named(shapes, "broadcast_dynamic_shape broadcast_static_shape bitcast"),
    **_named(filling, "fill zeros ones zeros_like ones_like one_hot meshgrid"),
    **_named(joining, "stack unstack concat split"),
    **_named(slicing, "slice=slice_ strided_slice"),
    **_named(selecting, "where where_v2 boolean_mask sequence_mask repeat"),
    **_named(gathering, "gather batch_gather tensor_scatter_update tensor_scatter_add tensor_scatter_sub"),
    **_named(reordering, "reverse_v2=reverse reverse_sequence"),
    **_named(
        diagonals, "diag diag_part matrix_diag matrix_diag_part matrix_set_diag matrix_band_part matrix_transpose"
    ),
    **_named(partitions, "unique unique_with_counts setdiff1d searchsorted"),
    "pad": padding.pad,
    "sparse_placeholder": sparse.sparse_placeholder,
    "edit_distance": sparse_math.edit_distance,
    "newaxis": None,
}
_RANGES = _named(filling, "range=range_ linspace lin_space=linspace")
_PARTITIONS = _named(partitions, "dynamic_partition dynamic_stitch")
_CALLBACKS = _named(callbacks, "py_func numpy_function")
_SPARSE_TYPES = _named(sparse_tensor, "SparseTensor SparseTensorValue") | _named(
    sparse, "convert_to_tensor_or_sparse_tensor"
)
_SPARSE_OPS = {
    **_named(sparse, "sparse_to_dense sparse_tensor_to_dense sparse_reorder sparse_reshape sparse_concat"),
    **_named(sparse, "sparse_retain sparse_transpose sparse_fill_empty_rows sparse_to_indicator"),
    **_named(sparse_math, "sparse_tensor_dense_matmul sparse_add sparse_reduce_sum"),
}
_BASE64 = _named(strings, "encode_base64 decode_base64")
_FILES = _named(strings, "read_file write_file")
_STRING_OPS = {
    **_BASE64,
    **_named(strings, "as_string string_join reduce_join string_split substr string_strip=strip regex_replace"),
    **_named(strings, "string_to_hash_bucket_fast"),
}
_TABLE_PARTS = _named(lookup, "KeyValueTensorInitializer TextFileInitializer TextFileIndex")
_TABLES = _TABLE_PARTS | _named(lookup, "StaticHashTable StaticVocabularyTable")
_VOCABULARIES = {
    **_named(lookup, "HashTable IdTableWithHashBuckets HasherSpec FastHashSpec"),
    **_named(lookup, "index_table_from_file index_to_string_table_from_file"),
}
_INITIALIZERS = _named(lookup, "tables_initializer initialize_all_tables=tables_initializer")

EXPORTS = {
    "": {
        **_ARRAY_OPS,
        **_RANGES,
        **_PARTITIONS,
        **_CALLBACKS,
        **_SPARSE_TYPES,
        **_SPARSE_OPS,
        **_STRING_OPS,
        **_FILES,
        **_INITIALIZERS,
        **{f"tensor_scatter_nd_{how}": _ARRAY_OPS[f"tensor_scatter_{how}"] for how in ("update", "add", "sub")},
        "ensure_shape": shapes.ensure_shape,
        "eye": diagonals.eye,
        "string_to_number": strings.string_to_number,
    },
    "manip": _MANIP,
    "math": _named(shapes, "invert_permutation"),
    "io": _BASE64 | _FILES,
    "initializers": _named(lookup, "tables_initializer"),
    "linalg": {
        **_named(
            diagonals, "eye tensor_diag=diag tensor_diag_part=diag_part diag=matrix_diag diag_part=matrix_diag_part"
        ),
        **_named(
            diagonals, "set_diag=matrix_set_diag band_part=matrix_band_part matrix_transpose transpose=matrix_transpose"
        ),
    },
    "sparse": {
        **_named(sparse_tensor, "SparseTensor"),
        **_named(sparse, "placeholder=sparse_placeholder to_dense=sparse_tensor_to_dense"),
        **_named(sparse_math, "matmul=sparse_tensor_dense_matmul sparse_dense_matmul=sparse_tensor_dense_matmul"),
        **{
            name: _SPARSE_OPS[f"sparse_{name}"]
            for name in (
                "reorder",
                "reshape",
                "concat",
                "retain",
                "transpose",
                "fill_empty_rows",
                "to_indicator",
                "add",
                "reduce_sum",
            )
        },
    },
    "strings": {
        **_named(strings, "as_string join=string_join reduce_join split substr length strip lower upper"),
        **_named(strings, "regex_replace regex_full_match to_number=string_to_number"),
        "to_hash_bucket_fast": strings.string_to_hash_bucket_fast,
    },
    "lookup": _TABLES,
    "contrib.lookup": {
        **_TABLE_PARTS,
        **_VOCABULARIES,
        "index_table_from_tensor": lookup.index_table_from_mapping,
        "index_to_string_table_from_tensor": lookup.index_to_string_table_from_mapping,
    },
    "python.framework.sparse_tensor": _SPARSE_TYPES,
    "python.ops.array_ops": _ARRAY_OPS,
    "python.ops.math_ops": _RANGES,
    "python.ops.linalg_ops": _named(diagonals, "eye"),
    "python.ops.data_flow_ops": _PARTITIONS,
    "python.ops.script_ops": _CALLBACKS,
    "python.ops.sparse_ops": _SPARSE_OPS,
    "python.ops.string_ops": _STRING_OPS,
    "python.ops.io_ops": _FILES,
    "python.ops.lookup_ops": {
        **_TABLES,
        **_VOCABULARIES,
        **_INITIALIZERS,
        **_named(lookup, "index_table_from_tensor index_to_string_table_from_tensor"),
    },
}
