import re

from gpugraph.devices.kernels import KERNELS
from gpugraph.framework import dtypes
from gpugraph.framework.op_def import OP_DEFS
from tests.processes import ROOT

CALLBACKS = {"Assert", "EagerPyFunc", "Print", "PyFunc", "PyFuncStateless"}
PACKING = ("erialize", "TensorsMap")  # these pack sparse tensors for queues and files, as strings or handles
STAGING = re.compile(
    "Stage.*|Unstage|(Ordered)?Map(Clear|IncompleteSize|Peek|Size|Stage|Unstage.*)"
)  # queues with no handle


def test_the_docs_name_every_op_on_numbers_that_has_no_gpu_kernel():
    manual = (ROOT / "docs" / "devices.md").read_text(encoding="utf-8")
    (row,) = [line for line in manual.splitlines() if line.startswith("| Numbers without a GPU kernel")]
    families, host_types = row.split("|")[1].split("`")[1::2], (dtypes.string, dtypes.resource, dtypes.variant)
    on_numbers = {
        name
        for name, definition in OP_DEFS.items()
        if getattr(KERNELS.find(definition.kernel or name), "host_only", False)
        if not any(word in name for word in PACKING) and not STAGING.fullmatch(name)
        if not any(arg.dtype in host_types for arg in definition.inputs + definition.outputs)
        if not any(attr.allowed == dtypes.QUANTIZED for attr in definition.attrs.values())  # a GPU cannot hold these
    }
    assert [name for name in on_numbers - CALLBACKS if not any(family in name for family in families)] == []
    assert len(on_numbers - CALLBACKS) < 0.05 * len(OP_DEFS)
    assert all(any(family in name for name in on_numbers) for family in families)
