"""Reads the FunctionDefs of a GraphDef, which may come from anywhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from gpugraph.formats import protos
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.library import call_definition
from gpugraph.framework.op_def import Arg, OpDef
from gpugraph.framework.topological import topological_order

MAX_FUNCTION_DEPTH = 32
"""The longest chain of functions that use each other."""
MAX_FUNCTION_NODES = 1 << 20
"""The most nodes in a function, with those of the functions that it uses counted at each use."""


def call_definitions(library: protos.FunctionDefLibrary) -> dict[str, OpDef]:
    """The op type that each function is, if its signature has only fixed dtypes that exist here."""
    definitions = {}
    for function in library.function:
        signature = function.signature
        with suppress(TypeError):
            inputs = tuple(map(_argument, signature.input_arg))
            outputs = tuple(map(_argument, signature.output_arg))
            definitions[signature.name] = call_definition(signature.name, inputs, outputs)
    return definitions


def _argument(arg: protos.OpDef.ArgDef) -> Arg:
    if arg.number_attr or not arg.type:
        raise TypeError("the argument depends on an attr")
    return Arg(arg.name, as_dtype(arg.type).base_dtype, "", "", is_ref=arg.is_ref, is_list=False)


def function_attrs(node: protos.NodeDef) -> Iterator[protos.NameAttrList]:
    """The values of a node's attrs that name functions."""
    for value in node.attr.values():
        if value.HasField("func"):
            yield value.func
        elif value.HasField("list"):
            yield from value.list.func


def _uses(nodes: Iterable[protos.NodeDef], functions: Mapping[str, protos.FunctionDef]) -> list[str]:
    """The name of a function for each time that some nodes use one."""
    names = (name for node in nodes for name in (node.op, *(each.name for each in function_attrs(node))))
    return [name for name in names if name in functions]


def needed_library(library: protos.FunctionDefLibrary, nodes: Iterable[protos.NodeDef]) -> protos.FunctionDefLibrary:
    """The part of a library that some nodes use, directly or not."""
    functions = {function.signature.name: function for function in library.function}
    gradients = {each.function_name: each.gradient_func for each in library.gradient if each.gradient_func in functions}
    needed: set[str] = set()
    pending = _uses(nodes, functions) if functions else []
    while pending:
        name = pending.pop()
        if name not in needed:
            needed.add(name)
            pending += _uses(functions[name].node_def, functions)
            pending += [gradients[name]] if name in gradients else []
    return protos.FunctionDefLibrary(
        function=[function for name, function in functions.items() if name in needed],
        gradient=[each for each in library.gradient if each.function_name in needed],
    )


def callees_first(library: protos.FunctionDefLibrary) -> list[protos.FunctionDef]:
    """Each function after those that it uses. Raises ValueError for recursion, and beyond the limits."""
    functions: dict[str, protos.FunctionDef] = {}
    for function in library.function:
        if functions.setdefault(function.signature.name, function) != function:
            raise ValueError(f"The graph has two different functions named '{function.signature.name}'.")
    uses = {name: _uses(function.node_def, functions) for name, function in functions.items()}
    order = topological_order(uses)
    if stuck := functions.keys() - order:
        first = next(name for name in functions if name in stuck)
        raise ValueError(f"The function '{first}' is recursive or uses one that is, which is not supported.")
    depths: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for name in order:
        depths[name] = 1 + max((depths[callee] for callee in uses[name]), default=0)
        sizes[name] = len(functions[name].node_def) + sum(sizes[callee] for callee in uses[name])
        if depths[name] > MAX_FUNCTION_DEPTH:
            raise ValueError(f"Functions are nested more than {MAX_FUNCTION_DEPTH} deep in '{name}'.")
        if sizes[name] > MAX_FUNCTION_NODES:
            raise ValueError(
                f"The function '{name}' has more than {MAX_FUNCTION_NODES} nodes, with those that it calls."
            )
    return [functions[name] for name in order]


def body_graph_def(function: protos.FunctionDef, versions: protos.VersionDef) -> protos.GraphDef:
    """A function's nodes, after one for each parameter. Their inputs keep the form "node:output_name:index"."""
    body = protos.GraphDef(versions=versions)
    for arg in function.signature.input_arg:
        node = body.node.add(name=arg.name, op="VariableV2" if arg.is_ref else "Placeholder")
        node.attr["dtype"].type = arg.type
        node.attr["shape"].shape.unknown_rank = True
    body.node.extend(function.node_def)
    return body
