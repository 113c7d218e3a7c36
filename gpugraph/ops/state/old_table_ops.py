"""The first versions of the table ops, which files of 2016 and 2017 hold."""

from gpugraph.framework.op_def import OP_DEFS
from gpugraph.ops.state import dense_table, table_ops  # noqa: F401  (these define the second versions)
from gpugraph.ops.state.string_handles import define_first_maker, define_first_method

for _type in ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable"):
    define_first_maker(_type, "table", inputs=OP_DEFS[f"{_type}V2"].inputs[:1])
for _type in ("InitializeTable", "InitializeTableFromTextFile", "LookupTableImport", "LookupTableInsert"):
    define_first_method(_type, ("table",))
define_first_method("LookupTableFind", ("table",), lambda op: None)
define_first_method("LookupTableSize", ("table",), lambda op: [])
define_first_method("LookupTableExport", ("table",), lambda op: [[None], None])
