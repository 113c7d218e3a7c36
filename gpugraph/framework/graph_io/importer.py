"""Adds the nodes and functions of a GraphDef to the default graph: all of them or, on any error, none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from gpugraph.devices import collector
from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, string
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.function_defs import body_graph_def, call_definitions, callees_first, function_attrs
from gpugraph.framework.graph_io.node_defs import (
    CONTROL,
    MalformedGraphError,
    Node,
    Source,
    in_dependency_order,
    is_back_edge,
    parse_source,
    read_nodes,
)
from gpugraph.framework.graph_io.variable_roles import mark_roles
from gpugraph.framework.library import Function, FunctionLibrary, check_call, function_names, has_effect
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN

# Names in a GraphDef, with what stands for each: a tensor, or an operation for a control input such as "^name".
InputMap = Mapping[str, Any] | Mapping[bytes, Any]


def import_graph_def(
    graph_def: protos.GraphDef,
    input_map: InputMap | None = None,
    return_elements: Iterable[str | bytes] | None = None,
    name: str | None = None,
    op_dict: Mapping[str, protos.OpDef] | None = None,
    producer_op_list: protos.OpList | None = None,
) -> list[Tensor | Operation] | None:
    """Add a GraphDef's nodes under the scope `name`, by default "import", and return those in `return_elements`.

    `input_map` puts tensors of this graph in the place of named ones. As in TF, `op_dict` has no effect.
    """
    if not isinstance(graph_def, protos.GraphDef):
        raise TypeError(f"import_graph_def takes a GraphDef, not a {type(graph_def).__name__}.")
    if not (input_map is None or (isinstance(input_map, Mapping) and _are_names(input_map))):
        raise TypeError("input_map takes a dict from names in graph_def to the tensors that replace them.")
    wanted = None if return_elements is None else list(return_elements)
    if isinstance(return_elements, str | bytes) or not _are_names(wanted or ()):
        raise TypeError("return_elements takes a list of names of ops or tensors.")
    nodes = read_nodes(graph_def, producer_op_list)
    graph = get_default_graph()
    with collector.paused(), undone_on_failure(graph):
        functions = _LibraryImporter(graph._library, graph_def, producer_op_list)
        functions.add_all()
        functions.link(nodes)
        with name_scope(name, "import") as scope:
            mapped = _mapped_inputs(input_map or {}, nodes)
        importer = _Importer(graph, nodes, mapped, scope)
        importer.add_all()
        return None if wanted is None else [importer.element(_text(each)) for each in wanted]


@contextmanager
def undone_on_failure(graph: Graph) -> Iterator[None]:
    """Take back the operations, names, functions and collected items that the block adds, if it raises."""
    with graph._lock:
        size = graph.version
        names = dict(graph._name_counts)
        library = graph._library.copy()
        collected = {key: len(items) for key, items in graph._collections.items()}
        try:
            yield
        except BaseException:
            for op in graph.get_operations()[size:]:
                del graph._ops[op.name]
                for tensor in set(op.inputs):
                    tensor._consumers[:] = [each for each in tensor._consumers if each.name in graph._ops]
            graph._name_counts = names
            vars(graph._library).update(vars(library))  # in place, since the functions' graphs share it
            for key in graph.collections:
                del graph._collections[key][collected.get(key, 0) :]
                if key not in collected:
                    del graph._collections[key]
            raise


def _are_names(names: Iterable[object]) -> bool:
    return all(isinstance(name, str | bytes) for name in names)


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode()


def _mapped_inputs(input_map: InputMap, nodes: Mapping[str, Node]) -> dict[Source, Tensor | Operation]:
    if not input_map:
        return {}
    used = {source for node in nodes.values() for source in (*node.inputs, *node.controls)}
    given = {_text(key): value for key, value in input_map.items()}
    sources = {key: parse_source(key) for key in given}
    absent = [key for key, source in sources.items() if not (source in used or _exists(source, nodes))]
    if absent:
        raise ValueError(f"These keys of input_map were not found in graph_def: [{', '.join(absent)}]")
    graph = get_default_graph()
    with name_scope("_inputs" if graph.get_name_scope() else ""):
        return {
            source: graph._as_operation(given[key]) if source[1] == CONTROL else convert_to_tensor(given[key])
            for key, source in sources.items()
        }


def _exists(source: Source, nodes: Mapping[str, Node]) -> bool:
    node = nodes.get(source[0])
    return node is not None and source[1] < sum(len(arg.dtypes(node.attrs)) for arg in node.definition.outputs)


def _with_scopes(names: Iterable[str]) -> set[str]:
    """The names, and the scopes that they lie in."""
    found: set[str] = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return found


def _free_name(name: str, taken: Set[str], reserved: Set[str] = frozenset()) -> str:
    if name not in taken:
        return name
    candidates = (f"{name}_{suffix}" for suffix in count(1))
    return next(each for each in candidates if each not in taken and each not in reserved)


def _is_early_handle(tensor: Tensor) -> bool:
    """Whether it is a reference to a queue, a table or the like. The oldest files give those the shape of a scalar."""
    return tensor.dtype._is_ref_dtype and tensor.dtype.base_dtype is string and tensor.shape._sizes == (2,)


class _WithControlInputs(NamedTuple):
    """Shows a new op to the open branch or loop with its control inputs, by which that decides how to confine it."""

    context: Any
    controls: list[Any]

    def add_op(self, op: Operation) -> None:
        op._add_control_inputs(self.controls)
        op._control_context = self.context
        self.context.add_op(op)


class _Importer:
    def __init__(
        self, graph: Graph, nodes: Mapping[str, Node], mapped: Mapping[Source, Tensor | Operation], scope: str
    ) -> None:
        self.graph = graph
        self.nodes = nodes
        self.mapped = mapped
        self.scope = scope
        self.ops: dict[str, Operation] = {}
        taken = _with_scopes(graph._ops)
        own = _with_scopes(scope + name for name in nodes)
        self.names = {name: _free_name(scope + name, taken, own) for name in nodes}
        self.taken_frames = {op.attrs["frame_name"] for op in graph._ops.values() if "frame_name" in op.attrs}
        self.own_frames = {scope + node.attrs["frame_name"] for node in nodes.values() if "frame_name" in node.attrs}

    def add_all(self) -> None:
        ordered = in_dependency_order(self.nodes, self.mapped)
        for node in ordered:
            self.ops[node.name] = self._add(node)
        for node in ordered:
            for index, source in enumerate(node.inputs):
                if self._comes_later(node, source):
                    tensor = self._tensor(node, source)
                    self._check_input(node, index, tensor, node.attrs["T"], node.definition.inputs[0].is_ref)
                    self.ops[node.name]._update_input(index, tensor)
        mark_roles(self.nodes, self.ops)

    def element(self, text: str) -> Tensor | Operation:
        name, index = source = parse_source(text)
        if name not in self.ops:
            raise ValueError(f"Requested return {'node' if name == text else 'tensor'} '{text}' not found in graph def")
        if name == text or index == CONTROL:
            return self.ops[name]
        outputs = self.ops[name].outputs
        if index >= len(outputs):
            raise ValueError(f"Invalid return output {index} of node '{name}', which has {len(outputs)} output(s)")
        return self.mapped.get(source, outputs[index])

    def _comes_later(self, node: Node, source: Source) -> bool:
        return source not in self.mapped and is_back_edge(self.nodes, node, source)

    def _add(self, node: Node) -> Operation:
        attrs = dict(node.attrs)
        gradient = attrs.pop("_gradient_op_type", None)
        if "frame_name" in attrs:  # loops that share a frame's name would be one loop
            attrs["frame_name"] = _free_name(self.scope + attrs["frame_name"], self.taken_frames, self.own_frames)
        # Tools that cut a graph down often leave the names of removed nodes here.
        leaders = [self.names.get(group.removeprefix(COLOCATION_PREFIX)) for group in attrs.pop("_class", ())]
        if groups := [COLOCATION_PREFIX + leader for leader in leaders if leader]:
            attrs["_class"] = groups
        inputs = self._inputs(node)
        self.graph._check_not_finalized()
        try:
            op = self._create(node, inputs, attrs)
            if op._definition.is_call:
                check_call(op)
                gradient = None  # it names a rule that only the process which wrote the graph had
            if any(self._comes_later(node, source) for source in node.inputs):
                op.outputs[0]._shape = UNKNOWN  # later iterations may have other shapes than the first
            for tensor, shape in zip(op.outputs, node.output_shapes or (), strict=False):
                if not _is_early_handle(tensor):
                    tensor.set_shape(shape)
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:  # shape rules trust their attrs
            raise self._error(f"Node '{node.name}' ({node.definition.name}): {error}") from None
        op._gradient = gradient or op._gradient
        return op

    def _create(self, node: Node, inputs: list[Tensor], attrs: dict[str, Any]) -> Operation:
        """Add a node in the open scopes. It may lie in a loop of its own, which no edge from them may enter."""
        scopes = self.graph._context
        is_first = all(source in self.mapped for source in (*node.inputs, *node.controls))
        controls = [self.mapped.get(source) or self.ops[source[0]] for source in node.controls]
        control = scopes.control and _WithControlInputs(scopes.control, controls)
        with (
            self.graph.device(node.device),
            scopes.changed(control=control, dependencies=scopes.dependencies if is_first else ()),
        ):
            op = self.graph._create_op(node.definition, inputs, attrs, self.names[node.name] + "/")
        if control is None:
            op._add_control_inputs(controls)
        return op

    def _inputs(self, node: Node) -> list[Tensor]:
        sources = node.inputs
        if forward := [source for source in sources if not self._comes_later(node, source)]:
            sources = [forward[0] if self._comes_later(node, source) else source for source in sources]
        elif sources:
            raise MalformedGraphError(f"Node '{node.name}' has no input from outside its loop")
        tensors = [self._tensor(node, source) for source in sources]
        expected = [(dtype, arg.is_ref) for arg in node.definition.inputs for dtype in arg.dtypes(node.attrs)]
        for index, (tensor, (dtype, is_ref)) in enumerate(zip(tensors, expected, strict=True)):
            self._check_input(node, index, tensor, dtype, is_ref)
        return tensors

    def _tensor(self, node: Node, source: Source) -> Tensor:
        mapped = self.mapped.get(source)
        if isinstance(mapped, Tensor):
            return mapped
        name, index = source
        outputs = self.ops[name].outputs
        if index >= len(outputs):
            raise MalformedGraphError(f"Node '{node.name}' takes output {index} of '{name}', which has {len(outputs)}")
        return outputs[index]

    def _check_input(self, node: Node, index: int, tensor: Tensor, dtype: DType, is_ref: bool) -> None:
        if tensor.dtype.base_dtype is not dtype or (is_ref and not tensor.dtype._is_ref_dtype):
            raise self._error(
                f"Input {index} of node {self.names[node.name]} was passed {tensor.dtype.name} from {tensor.name} "
                f"incompatible with expected {dtype.name}{'_ref' * is_ref}."
            )

    def _error(self, message: str) -> ValueError:
        """The error for a node that does not fit its inputs, which is the graph's fault unless some were mapped."""
        return ValueError(message) if self.mapped else MalformedGraphError(message)


class _LibraryImporter:
    """Adds functions under free names. One that cannot be read fails only what uses it, and a dataset only when run."""

    def __init__(
        self, library: FunctionLibrary, graph_def: protos.GraphDef, producer_op_list: protos.OpList | None
    ) -> None:
        self.library = library
        self.graph_def = graph_def
        self.producer_op_list = producer_op_list
        self.calls = call_definitions(graph_def.library)
        self.names: dict[str, str] = {}  # in the library, for each name in the GraphDef

    def add_all(self) -> None:
        ordered = callees_first(self.graph_def.library)
        own = {proto.signature.name for proto in ordered}
        for proto in ordered:
            if proto.signature.name in OP_DEFS:
                raise MalformedGraphError(f"The function '{proto.signature.name}' has the name of an op type")
            name = self._name_for(proto.signature.name)
            self.library.imported[name] = self._renamed(proto, own)
            try:
                self.library.define(self._function(proto, name))
            except (ValueError, errors.NotFoundError) as error:
                reason = str(error).removesuffix(" Nothing was imported.").rstrip(".")
                self.library.unusable[name] = f"cannot be used here: {reason}"
        for each in self.graph_def.library.gradient:
            if own.issuperset([each.function_name, each.gradient_func]):
                self.library.gradients[self.names[each.function_name]] = self.names[each.gradient_func]

    def link(self, nodes: Mapping[str, Node]) -> None:
        """Make some nodes use the library's names, and check that those that are calls can be made."""
        for node in nodes.values():
            for key, value in node.attrs.items():
                if isinstance(value, FunctionName):
                    node.attrs[key] = FunctionName(self._name_for(value.name))
                elif isinstance(value, list) and value and isinstance(value[0], FunctionName):
                    node.attrs[key] = [FunctionName(self._name_for(each.name)) for each in value]
            if not node.definition.is_call:
                continue
            callees = function_names(node.attrs)
            if node.definition.name in self.calls:
                node.definition = replace(node.definition, name=self._name_for(node.definition.name))
            for callee in callees or [node.definition.name]:
                if problem := self.library.unusable.get(callee):
                    message = f"Node '{node.name}' calls the function '{callee}', which {problem}."
                    raise errors.NotFoundError(None, None, f"{message} Nothing was imported.")

    def _name_for(self, original: str) -> str:
        # A name that the GraphDef does not define is reserved too, so that it never comes to mean another function.
        if original not in self.names:
            self.names[original] = self.library.reserve(original, "did not travel with the exported graph")
        return self.names[original]

    def _renamed(self, proto: protos.FunctionDef, own: Set[str]) -> protos.FunctionDef:
        copy = protos.FunctionDef()
        copy.CopyFrom(proto)
        copy.signature.name = self._name_for(proto.signature.name)
        for node in copy.node_def:
            if node.op in own:
                node.op = self._name_for(node.op)
            for value in function_attrs(node):
                value.name = self._name_for(value.name)
        return copy

    def _function(self, proto: protos.FunctionDef, name: str) -> Function:
        signature = proto.signature
        if signature.name not in self.calls:
            raise ValueError("its signature depends on attrs, or has a dtype that is not supported")
        nodes = read_nodes(body_graph_def(proto, self.graph_def.versions), self.producer_op_list, self.calls)
        for node in nodes.values():
            node.inputs = [_numbered(source, nodes) for source in node.inputs]
        self.link(nodes)
        graph = Graph()
        graph._library = self.library
        importer = _Importer(graph, nodes, {}, "")
        importer.add_all()
        outputs = []
        for arg in signature.output_arg:
            producer, index = _numbered(parse_source(proto.ret.get(arg.name, "")), nodes)
            results = importer.ops[producer].outputs if producer in importer.ops else []
            if not 0 <= index < len(results):
                raise MalformedGraphError(f"it does not compute its result '{arg.name}'")
            outputs.append(results[index])
        inputs = [importer.ops[arg.name].outputs[0] for arg in signature.input_arg]
        demanded = set(proto.control_ret.values())
        effects = [op for op in _outside_loops(graph) if has_effect(op) or op.name in demanded]
        return Function(name, graph, inputs, outputs, effects)


def _numbered(source: Source, nodes: Mapping[str, Node]) -> Source:
    """In a function, an input names one of its producer's outputs, and counts within that."""
    name, _, output = source[0].partition(":")
    if not output or name not in nodes:
        return source
    start = 0
    for arg in nodes[name].definition.outputs:
        length = len(arg.dtypes(nodes[name].attrs))
        if arg.name == output and source[1] < length:
            return name, start + source[1]
        start += length
    raise MalformedGraphError(f"Node '{name}' has no output '{output}:{source[1]}'")


def _outside_loops(graph: Graph) -> list[Operation]:
    """Of an imported graph, whose operations were made in dependency order."""
    depths: dict[Operation, int] = {}
    for op in graph.get_operations():
        earlier = (*(tensor.op for tensor in op.inputs), *op._control_inputs)
        change = ("frame_name" in op.attrs) - (op.type in ("Exit", "RefExit"))
        depths[op] = max((depths.get(each, 0) for each in earlier), default=0) + change
    return [op for op, depth in depths.items() if not depth]
