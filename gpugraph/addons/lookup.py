"""The names and keywords that `tf.contrib.lookup` gives to vocabulary tables."""

from __future__ import annotations

from gpugraph.framework.dtypes import string
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.state import vocabularies
from gpugraph.ops.state.lookup import StaticHashTable
from gpugraph.ops.state.vocabularies import FastHashSpec, HasherSpec, IdTable


def index_table_from_tensor(
    mapping: Operand,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: DTypeLike = string,
    name: str | None = None,
) -> IdTable:
    """A table from a vector's elements to their indices. Other keys give a hash bucket, or else `default_value`."""
    return vocabularies.index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, dtype, name)


def index_to_string_table_from_tensor(
    mapping: Operand, default_value: Operand = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from positions in a vector of strings to the strings."""
    return vocabularies.index_to_string_table_from_tensor(mapping, default_value, name)


def string_to_index_table_from_tensor(
    mapping: Operand,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    name: str | None = None,
) -> IdTable:
    """`index_table_from_tensor`, for strings."""
    return index_table_from_tensor(mapping, num_oov_buckets, default_value, hasher_spec, name=name)


def string_to_index_table_from_file(
    vocabulary_file: Operand | None = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    name: str | None = None,
) -> IdTable:
    """`index_table_from_file`, for strings."""
    return vocabularies.index_table_from_file(
        vocabulary_file, num_oov_buckets, vocab_size, default_value, hasher_spec, name=name
    )


def string_to_index(tensor: Operand, mapping: Operand, default_value: int = -1, name: str | None = None) -> Tensor:
    """The position of each string in `mapping`, through a new table that must be initialized."""
    return index_table_from_tensor(mapping, default_value=default_value, name=name).lookup(tensor)


def index_to_string(
    tensor: Operand, mapping: Operand, default_value: Operand = "UNK", name: str | None = None
) -> Tensor:
    """The string at each position in `mapping`, through a new table that must be initialized."""
    return index_to_string_table_from_tensor(mapping, default_value, name).lookup(tensor)
