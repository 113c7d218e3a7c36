from gpugraph.devices import DeviceSpec
from gpugraph.framework import (
    conversion,
    defaults,
    dtypes,
    errors,
    graph,
    graph_keys,
    indexed_slices,
    nest,
    operation,
    scopes,
    static_values,
    tensor,
    tensor_shape,
)
from gpugraph.ops import core
from gpugraph.session import session


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_DTYPES = _named(
    dtypes,
    "DType as_dtype bool complex128 complex64 double float16 float32 float64 half int16 int32 int64 int8 resource "
    "string uint16 uint32 uint64 uint8 variant",
)
_OPS = {
    **_named(conversion, "convert_to_tensor register_tensor_conversion_function"),
    **_named(defaults, "get_default_session"),
    **_named(graph, "Graph get_default_graph reset_default_graph"),
    **_named(scopes, "name_scope control_dependencies device colocate_with container init_scope add_to_collection"),
    **_named(scopes, "add_to_collections get_collection get_collection_ref"),
    "GraphKeys": graph_keys.GraphKeys,
    "IndexedSlices": indexed_slices.IndexedSlices,
    "Operation": operation.Operation,
    "Tensor": tensor.Tensor,
}
_ARRAY = {**_named(core, "placeholder placeholder_with_default identity identity_n stop_gradient"), "newaxis": None}
_CONTROL = {**_named(core, "no_op group"), "tuple": core.gated_tuple}
_NEST = _named(nest, "flatten pack_sequence_as map_structure assert_same_structure")
_ERRORS = {
    n: v for n, v in vars(errors).items() if n[0] != "_" and (n.isupper() or "rror" in n) and "Operator" not in n
}
EXPORTS = {
    "": {
        **_DTYPES,
        **_OPS,
        **_ARRAY,
        **_CONTROL,
        **_named(conversion, "constant is_tensor"),
        **_named(tensor_shape, "TensorShape Dimension dimension_value"),
        **{
            name: "proto:" + name
            for name in "ConfigProto GPUOptions GraphOptions OptimizerOptions RunOptions RunMetadata GraphDef NodeDef AttrValue NameAttrList".split()
        },
        **_named(session, "Session InteractiveSession"),
        "DeviceSpec": DeviceSpec,
        "OpError": errors.OpError,
        "get_static_value": static_values.constant_value,
    },
    "python.client.session": _named(session, "Session InteractiveSession"),
    "dtypes": _DTYPES,
    "errors": _ERRORS,
    "nest": {**_NEST, "is_nested": nest.is_sequence},
    "contrib.framework": {"is_tensor": conversion.is_tensor},
    "contrib.framework.nest": {**_NEST, "is_sequence": nest.is_sequence},
    "contrib.util": {"constant_value": static_values.constant_value},
    "python.util.nest": {**_NEST, "is_sequence": nest.is_sequence},
    "python.framework.ops": {**_OPS, "IndexedSlicesValue": indexed_slices.IndexedSlicesValue},
    "python.framework.dtypes": _DTYPES,
    "python.framework.errors": _ERRORS,
    "python.framework.errors_impl": _ERRORS,
    "python.framework.constant_op": {"constant": conversion.constant},
    "python.framework.device": {"DeviceSpec": DeviceSpec},
    "python.framework.tensor_shape": _named(
        tensor_shape, "TensorShape Dimension dimension_value as_shape as_dimension unknown_shape"
    ),
    "python.framework.tensor_util": {
        **_named(static_values, "constant_value constant_value_as_shape"),
        "is_tensor": conversion.is_tensor,
    },
    "python.ops.array_ops": _ARRAY,
    "python.ops.control_flow_ops": {**_CONTROL, "with_dependencies": core.with_dependencies},
}
