"""Each namespace, and each kernel, against kernels/xp.py."""

import ast
import inspect

import numpy as np
import pytest

from gpugraph.devices.codegen import traced_array, traced_namespace
from gpugraph.devices.codegen.recorder import Recorder, Untraceable
from gpugraph.devices.kernels import xp
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.math import elementwise
from tests.devices.namespaces import ARRAY_MEMBERS, lacking
from tests.processes import ROOT


def test_the_host_has_every_member_and_hides_the_rest_of_numpy():
    assert lacking(HOST_XP, np.ndarray) == []
    with pytest.raises(AttributeError, match="lists its members"):
        _ = HOST_XP.einsum


def test_there_is_no_catch_all():
    assert not any(hasattr(protocol, "__getattr__") for protocol in (xp.Namespace, xp.Array, xp.Linalg))


def test_the_jit_traces_each_member_or_declares_that_it_cannot():
    namespace = traced_namespace.TracedNamespace(Recorder())
    for owner, members, declared in [
        (namespace, xp.MEMBERS, traced_namespace.UNTRACEABLE),
        (namespace.zeros(2), ARRAY_MEMBERS, traced_array.UNTRACEABLE),
    ]:
        refused = set()
        for name in members:
            try:
                getattr(owner, name)
            except Untraceable:
                refused.add(name)
        assert refused == declared


def test_the_jit_takes_the_keywords_that_the_protocols_allow():
    for protocol, traced in [(xp.Namespace, traced_namespace.TracedNamespace), (xp.Array, traced_array.TracedArray)]:
        for name in xp.members_of(protocol) & vars(traced).keys() - {"reshape", "transpose"}:  # overloads take none
            if inspect.isfunction(declared := getattr(protocol, name)):
                parameters = list(inspect.signature(declared).parameters.values())[1:]
                keywords = {each.name for each in parameters if each.kind >= each.POSITIONAL_OR_KEYWORD}
                assert keywords <= inspect.signature(getattr(traced, name)).parameters.keys(), name


def is_xp(node):
    return getattr(node, "id", None) == "xp" or getattr(node, "attr", None) == "xp"


def test_kernels_use_every_member_and_nothing_else():
    used = {*elementwise._UNARY_UFUNCS.values(), *elementwise._BINARY_UFUNCS.values()}
    used_of_linalg = set()
    looked_up_by_name = []
    for path in [*(ROOT / "devices/kernels").rglob("*.py"), ROOT / "devices/collectives/kernels.py"]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Attribute(owner, name) if is_xp(owner):
                    used.add(name)
                case ast.Attribute(ast.Attribute(owner, "linalg"), name) if is_xp(owner):
                    used_of_linalg.add(name)
                case ast.Call(ast.Name("getattr"), [owner, *_]) if is_xp(owner):
                    looked_up_by_name.append(path.name)
    assert used == xp.MEMBERS
    assert used_of_linalg == xp.members_of(xp.Linalg)
    assert looked_up_by_name == ["elementwise.py"]  # for the two tables above
