"""`tf.contrib.lookup`."""

from gpugraph.api import _namespaces
from gpugraph.ops.state import lookup as _lookup
from gpugraph.ops.state.lookup import (
    FastHashSpec as FastHashSpec, HashTable as HashTable, HasherSpec as HasherSpec,
    IdTableWithHashBuckets as IdTableWithHashBuckets, KeyValueTensorInitializer as KeyValueTensorInitializer,
    MutableHashTable as MutableHashTable, TextFileIndex as TextFileIndex, TextFileInitializer as TextFileInitializer,
    index_table_from_file as index_table_from_file, index_to_string_table_from_file as index_to_string_table_from_file,
)

index_table_from_tensor = _lookup.index_table_from_mapping
index_to_string_table_from_tensor = _lookup.index_to_string_table_from_mapping

_namespaces.complete(__name__)
