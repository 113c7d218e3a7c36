import contextlib

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from gpugraph.formats import protos
from gpugraph.formats.messages import read_message
from gpugraph.formats.tensors import (
    array_to_proto,
    data_type,
    numpy_dtype,
    proto_to_array,
    proto_to_shape,
    shape_to_proto,
)
from tests.formats.support import GOLDEN, arrays, assert_same, damaged, seeded
from tests.golden.formats.contents import proto_cases

RECORDED = {node.name: node.attr["value"].tensor for node in read_message(GOLDEN / "tensors.pb", protos.GraphDef).node}


def tensor(shape, dtype="DT_FLOAT", **fields):
    return protos.TensorProto(dtype=dtype, tensor_shape=shape_to_proto(shape), **fields)


@pytest.mark.parametrize("name", proto_cases())
def test_encodes_and_decodes_as_tensorflow(name):
    value, shape = proto_cases()[name]
    assert array_to_proto(value, shape).SerializeToString() == RECORDED[name].SerializeToString()
    if shape is not None:
        value = np.pad(value.ravel(), (0, np.prod(shape) - value.size), "edge").reshape(shape)
    assert_same(proto_to_array(RECORDED[name]), np.asarray(value))


@seeded
@given(array=arrays)
def test_round_trip(array):
    assert_same(proto_to_array(array_to_proto(array.T)), array.T)


@pytest.mark.parametrize("name", ["bfloat16", "qint8", "quint8", "qint16", "quint16", "qint32"])
@pytest.mark.parametrize("count", [1, 3])
def test_types_that_numpy_lacks_keep_their_bits(name, count):
    number = protos.DataType.Value(f"DT_{name.upper()}")
    array = np.full(count * numpy_dtype(number).itemsize, 0x81, "uint8").view(numpy_dtype(number))
    assert (array.dtype.names or (array.dtype.name,), data_type(array.dtype)) == ((name,), number)
    assert_same(proto_to_array(array_to_proto(array)), array)


def test_text_and_big_endian_arrays_are_converted():
    assert array_to_proto(np.array(["字", "b"])).string_val == ["字".encode(), b"b"]
    assert proto_to_array(array_to_proto(np.array([1, 2], ">i4"))).tolist() == [1, 2]


def test_other_encodings_are_read():
    assert proto_to_array(tensor([2])).tolist() == [0, 0]
    assert proto_to_array(tensor([2], "DT_STRING")).tolist() == [b"", b""]
    assert proto_to_array(tensor([3], "DT_STRING", string_val=[b"a", b"b\0"])).tolist() == [b"a", b"b\0", b"b\0"]
    assert proto_to_array(tensor([2], "DT_STRING", tensor_content=b"\1\2abc")).tolist() == [b"a", b"bc"]


def test_one_repeated_value_takes_no_memory_either_way():
    proto = tensor([100_000, 100_000], float_val=[0.5])
    assert proto_to_array(proto).strides == (0, 0)
    assert array_to_proto(proto_to_array(proto)) == proto


@pytest.mark.parametrize("shape", [None, (), (None, 0, 3)])
def test_partly_known_shapes(shape):
    assert proto_to_shape(shape_to_proto(shape)) == shape


@pytest.mark.parametrize(
    ("proto", "cause"),
    [
        (tensor([2**40, 2**40]), "past the limit"),
        (tensor([0, 2**62, 2**62]), "past the limit"),
        (tensor([2**32], float_val=[1, 2]), "past the limit"),
        (tensor([1] * 65), "rank 65"),
        (tensor([None]), "not fully known"),
        (tensor([1], float_val=[1, 2]), "takes 1 values, got 2"),
        (tensor([2], tensor_content=b"1234"), "takes 8 bytes, got 4"),
        (tensor([2**30], "DT_STRING", tensor_content=b"\1a"), "cut off"),
        (tensor([1], "DT_COMPLEX64", scomplex_val=[1]), "imaginary"),
    ],
)
def test_inconsistent_proto_is_refused(proto, cause):
    with pytest.raises(ValueError, match=cause):
        proto_to_array(proto)


def test_unsupported_values_are_refused():
    with pytest.raises(TypeError, match="DT_VARIANT"):
        proto_to_array(tensor([], "DT_VARIANT"))
    with pytest.raises(TypeError, match="NoneType"):
        array_to_proto(np.array([None]))
    with pytest.raises(TypeError, match="datetime64"):
        array_to_proto(np.zeros(1, "datetime64[s]"))
    with pytest.raises(ValueError, match="Too many elements"):
        array_to_proto(np.zeros(3), [2])


@seeded
@given(content=st.sampled_from(sorted(RECORDED)).flatmap(lambda name: damaged(RECORDED[name].SerializeToString())))
def test_damaged_proto_is_refused_or_has_its_declared_shape(content):
    with contextlib.suppress(DecodeError, ValueError, TypeError):
        proto = protos.TensorProto.FromString(content)
        assert proto_to_array(proto).shape == proto_to_shape(proto.tensor_shape)
