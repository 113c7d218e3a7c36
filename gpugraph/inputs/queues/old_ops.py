"""The first versions of the ops on queues and readers, which files of 2016 and 2017 hold."""

from __future__ import annotations

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.inputs.handles import define_method
from gpugraph.inputs.queues import reader_ops  # noqa: F401  (defines the second versions)
from gpugraph.ops.state.string_handles import define_first_maker, define_first_method, string_handle

for _type in ("FIFOQueue", "PaddingFIFOQueue", "PriorityQueue", "RandomShuffleQueue"):
    define_first_maker(_type, "queue")
for _action in ("Enqueue", "EnqueueMany", "Dequeue", "DequeueMany", "DequeueUpTo", "Close"):
    define_first_method(f"Queue{_action}", ("queue",))
for _action in ("Size", "IsClosed"):
    define_first_method(f"Queue{_action}", ("queue",), lambda op: [])

for _kind in ("TextLine", "TFRecord", "FixedLengthRecord", "WholeFile", "Identity"):
    _attrs = {name: attr for name, attr in OP_DEFS[f"{_kind}ReaderV2"].attrs.items() if name != "encoding"}
    define_first_maker(f"{_kind}Reader", "reader", attrs=_attrs)
for _action in ("Read", "ReadUpTo"):
    define_first_method(f"Reader{_action}", ("reader", "queue"), OP_DEFS[f"Reader{_action}V2"].shape)
for _action in ("Reset", "SerializeState", "RestoreState", "NumRecordsProduced", "NumWorkUnitsCompleted"):
    define_first_method(f"Reader{_action}", ("reader",), OP_DEFS[f"Reader{_action}V2"].shape)

define_method("FakeQueue", "resource: resource", "handle: Ref(string)", None, lambda op: [2])


@host_kernel("FakeQueue", needs=(Need.RESOURCES, Need.NODE))
def _as_strings(xp: Namespace, handle: np.ndarray, *, resources: Resources, node: str) -> np.ndarray:
    return string_handle(handle, "queue", resources, node)
