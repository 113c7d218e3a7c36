"""`tf.contrib.lookup`."""

from gpugraph.addons.lookup import (
    index_table_from_tensor as index_table_from_tensor, index_to_string as index_to_string,
    index_to_string_table_from_tensor as index_to_string_table_from_tensor, string_to_index as string_to_index,
    string_to_index_table_from_file as string_to_index_table_from_file,
    string_to_index_table_from_tensor as string_to_index_table_from_tensor,
)
from gpugraph.api import _namespaces
from gpugraph.ops.state import dense_table as _dense_table
from gpugraph.ops.state.lookup import (
    HashTable as HashTable, InitializableLookupTableBase as InitializableLookupTableBase,
    LookupInterface as LookupInterface, MutableHashTable as MutableHashTable,
)
from gpugraph.ops.state.table_initializers import (
    KeyValueTensorInitializer as KeyValueTensorInitializer, TableInitializerBase as TableInitializerBase,
    TextFileIdTableInitializer as TextFileIdTableInitializer, TextFileIndex as TextFileIndex,
    TextFileInitializer as TextFileInitializer, TextFileStringTableInitializer as TextFileStringTableInitializer,
)
from gpugraph.ops.state.vocabularies import (
    FastHashSpec as FastHashSpec, HasherSpec as HasherSpec, IdTableWithHashBuckets as IdTableWithHashBuckets,
    StrongHashSpec as StrongHashSpec, index_table_from_file as index_table_from_file,
    index_to_string_table_from_file as index_to_string_table_from_file,
)

MutableDenseHashTable = _dense_table.DenseHashTable

_namespaces.complete(__name__)
