import pytest

from gpugraph.devices.kernels import KERNELS, Need
from gpugraph.devices.kernels.registry import backend_kernel, import_kernels, kernel
from gpugraph.framework.op_def import OP_DEFS


def test_a_kernel_declares_just_what_it_takes_from_the_runtime():
    import_kernels()
    assert len(OP_DEFS)  # loads the kernels that stand beside their ops
    reserved = {need.value for need in Need}
    for op, each in KERNELS.items():
        assert reserved.intersection(each.attr_names) == {need.value for need in each.needs}, op
        assert ("state" in each.attr_names) == bool(each.state), op


def test_an_op_has_one_kernel_for_each_backend():
    with pytest.raises(ValueError, match="has a kernel already"):
        kernel("Neg")(abs)
    backend_kernel("UNUSED", "Neg")(abs)
    with pytest.raises(ValueError, match="for UNUSED already"):
        backend_kernel("UNUSED", "Neg")(abs)
