import pytest

from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import OP_DEFS, define
from tests.processes import python

REGISTRIES = """
from gpugraph.framework.graph_io.collection_protos import PROTO_FUNCTIONS, register_proto_function
from gpugraph.framework.op_def import OP_DEFS
"""


def test_the_registries_list_what_any_module_defines(tmp_path):
    program = """
import importlib, pkgutil, gpugraph

listed = {*OP_DEFS, *PROTO_FUNCTIONS}
for module in pkgutil.walk_packages(gpugraph.__path__, "gpugraph."):
    if not module.name.startswith(("gpugraph.devices", "gpugraph.distribute.keras")):  # they need optional packages
        importlib.import_module(module.name)
print(sorted({*OP_DEFS.registered, *PROTO_FUNCTIONS.registered} - listed))
"""
    process = python("-c", REGISTRIES + program, cwd=tmp_path)
    assert process.stdout == "[]\n", process.stderr


def test_a_lookup_imports_the_module_that_it_needs_and_keeps_a_programs_own_functions(tmp_path):
    program = """
register_proto_function("savers", to_proto=repr)
print("ScalarSummary" in OP_DEFS.registered, "ScalarSummary" in OP_DEFS, OP_DEFS["FIFOQueueV2"].name, "No" in OP_DEFS)
print(PROTO_FUNCTIONS["variables"].proto_type, PROTO_FUNCTIONS["savers"].to_proto is repr)
"""
    process = python("-c", REGISTRIES + program, cwd=tmp_path)
    assert process.stdout == "False True FIFOQueueV2 False\nVariableDef True\n", process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": "x T, y: T"}, "'x T' is not of the form"),
        ({"inputs": "x: T y: T"}, "is not of the form"),
        ({"inputs": "x: T, , y: T"}, "is not of the form"),
        ({"inputs": "x: Ref(T"}, "is not of the form"),
        ({"outputs": "x: T)"}, "is not of the form"),
        ({"inputs": "x: T, x: T"}, "repeated"),
        ({"outputs": "x: Tout"}, "'Tout' is neither an attr nor a dtype"),
        ({"inputs": "x: axis"}, "'axis' is not a dtype"),
        ({"inputs": "x: T*T"}, "'T' is not an int"),
        ({"inputs": "x: T", "writes": ("ref",)}, "'ref', which is not an input"),
        ({"inputs": "x: T", "by_name": "ref"}, "'ref', which is not an input"),
        ({"inputs": "x: T", "enqueues": "queue"}, "'queue', which is not an input"),
        ({"inputs": "x: T", "dequeues": "queue"}, "'queue', which is not an input"),
    ],
)
def test_a_malformed_definition_is_refused(arguments, message):
    with pytest.raises(ValueError, match=f"Malformed: .*{message}"):
        define("Malformed", attrs={"T": DType, "axis": 0}, **arguments)
    assert "Malformed" not in OP_DEFS
