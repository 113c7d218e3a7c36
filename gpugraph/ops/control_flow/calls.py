"""The ops that call a function of the graph's library. A node whose type is a function's name does so too."""

from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.library import call_shapes
from gpugraph.framework.op_def import define

# The last three attrs tune TF's own executor, and change no result.
_ATTRS = {
    "Tin": list[DType],
    "Tout": list[DType],
    "f": FunctionName,
    "config": "",
    "config_proto": "",
    "executor_type": "",
}

for _type in ("PartitionedCall", "StatefulPartitionedCall"):
    define(
        _type, "args: Tin", "output: Tout", _ATTRS, shape=call_shapes, stateful=_type != "PartitionedCall", is_call=True
    )
