"""`Defun`, which makes a Python function one of the graph's library, and each call of it one node."""

from __future__ import annotations

import inspect
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.graph import Graph, GraphLocal, get_default_graph, graph_of
from gpugraph.framework.library import NO_SHAPE_INFERENCE, Function, call_definition, check_signature, function_def
from gpugraph.framework.op_def import OP_DEFS, Arg, OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.functions.function_graph import FunctionGraph, graphs_around
from gpugraph.variables.registry import variable_creator_scope
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.variable import ResourceVariable, Variable

# These options tune TF's own optimizers and change no result. They are only written into the graph, as these attrs.
_HINTS = {
    "noinline": "_noinline",
    "compiled": "_XlaCompile",
    "separate_compiled_gradients": "_XlaSeparateCompiledGradients",
}
_PLAIN_HINTS = ("experimental_", "_implements", "_reference")  # how the keywords begin that are attrs as they stand


@dataclass(frozen=True)
class _Options:
    func_name: str | None = None
    grad_func: DefinedFunction | OverloadedFunction | None = None
    python_grad_func: Callable[..., Any] | None = None
    out_names: Sequence[str] | None = None
    shape_func: Callable[[Operation], Sequence[ShapeLike]] | None = None
    capture_by_value: bool = False
    whitelisted_stateful_ops: Sequence[Operation] | None = None
    capture_resource_var_by_value: bool = True


def _hint_attrs(keywords: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := [key for key in keywords if key not in _HINTS and not key.startswith(_PLAIN_HINTS)]:
        raise ValueError(f"Unknown keyword arguments for a Defun: {', '.join(unknown)}")
    attrs = {
        _HINTS.get(key, key): bool(value) if key in _HINTS else value
        for key, value in keywords.items()
        if value is not None
    }
    if odd := [key for key, value in attrs.items() if not isinstance(value, bool | int | float | str)]:
        raise ValueError(f"The attr {odd[0]} of a Defun must be a bool, a number or a string.")
    return attrs


class Defun:
    """Decorator for a function of tensors of the dtypes `input_types`; with none, it is traced for each call's dtypes.

    The keyword `grad_func` is a Defun of the inputs and the outputs' gradients, and `python_grad_func` is a rule as for
    `RegisterGradient`. With neither, the gradient computes the body again and differentiates it. The results have
    unknown shapes unless `shape_func(op)` gives them. `func_name` and `out_names` are names for the library.
    """

    def __init__(self, *input_types: DTypeLike, **kwargs: Any) -> None:
        self._input_types = input_types
        self._options = _Options(**{key: kwargs.pop(key) for key in list(kwargs) if hasattr(_Options, key)})
        self._hints = kwargs

    def __call__(self, func: Callable[..., Any]) -> DefinedFunction | OverloadedFunction:
        if not callable(func):
            raise ValueError(f"Defun decorates a function, not {func!r}.")
        spec = inspect.getfullargspec(func)
        if spec.varkw or spec.defaults:
            raise ValueError("A Defun's function can have neither default values nor keyword arguments.")
        names = spec.args[inspect.ismethod(func) :]
        count = len(self._input_types)
        if not count and (names or spec.varargs):
            return OverloadedFunction(func, names, self._options, self._hints)
        if count < len(names) or (count > len(names) and not spec.varargs):
            raise ValueError(f"The function takes {len(names)} arguments, but the Defun has {count} input types.")
        return DefinedFunction(func, names, self._input_types, self._options, self._hints)


class _Body(FunctionGraph):
    """A Defun's body. Its variables are made in the outermost graph."""

    def __init__(self, outer: Graph, options: _Options) -> None:
        super().__init__(outer)
        self.variables: list[Variable] = []
        self._options = options
        self._copies: dict[Operation, Operation] = {}

    def get_variable(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self.outer.as_default(), self.outer.name_scope(None):
            variable = getter(*args, **kwargs)
            if not isinstance(variable, Variable):
                return variable
            if variable not in self.variables:
                self.variables.append(variable)
            is_read_outside = isinstance(variable, ResourceVariable) and self._options.capture_resource_var_by_value
            return variable.value() if is_read_outside else variable

    def make_variable(self, make: Callable[..., Variable], **kwargs: Any) -> Variable:
        """For those that do not pass through `get_variable` here, such as a template's."""
        initial_value = kwargs.get("initial_value")
        if get_default_graph() is not self or getattr(initial_value, "graph", None) is self:
            return make(**kwargs)
        root = graphs_around(self)[-1]
        scope = self.get_name_scope()
        with root.as_default(), root.name_scope(scope and f"{scope}/"):
            return make(**kwargs)

    def _captured(self, tensor: Tensor) -> Tensor:
        if tensor.graph is self or not self._options.capture_by_value:
            return super()._captured(tensor)
        for op in Function("", tensor.graph, (), [tensor]).operations():
            if op not in self._copies:
                self._copies[op] = self._copy_of(op)
        return self._copies[tensor.op].outputs[tensor.value_index]

    def _copy_of(self, op: Operation) -> Operation:
        is_fixed = not (op._definition.stateful or op._control_context)
        if not (is_fixed or op in (self._options.whitelisted_stateful_ops or ())):
            raise ValueError(f"'{op.name}' ({op.type}) cannot be captured by value, since it differs from run to run.")
        inputs = [self._copies[each.op].outputs[each.value_index] for each in op.inputs]
        attrs = {name: value for name, value in op.attrs.items() if name != "_class"}
        with self._context.changed(name_scope="", dependencies=(), control=None):
            return self._create_op(op._definition, inputs, attrs, op.name)


@dataclass(frozen=True)
class _Traced:
    function: Function
    op_type: OpDef
    captured: Sequence[Tensor]


_TRACED = GraphLocal[dict["DefinedFunction", _Traced | None]](dict)  # None while the tracing lasts


class DefinedFunction:
    """A Defun with fixed input types. It is traced at its first use in each graph."""

    def __init__(
        self,
        func: Callable[..., Any],
        names: Sequence[str],
        input_types: Sequence[DTypeLike],
        options: _Options,
        hints: Mapping[str, Any],
    ) -> None:
        self._func = func
        self._names = [*names, *(f"arg{index}" for index in range(len(names), len(input_types)))]
        self._options = options
        self._hints = hints
        self.__doc__ = func.__doc__
        self.declared_input_types = tuple(map(as_dtype, input_types))

    @property
    def name(self) -> str:
        """Its name in the default graph's library, which is the type of its calls."""
        return self._traced().function.name

    @property
    def definition(self) -> protos.FunctionDef:
        """The function as a FunctionDef."""
        return function_def(self._traced().function)

    @property
    def captured_inputs(self) -> list[Tensor]:
        """The outer tensors that the body uses, which each call passes after its own arguments."""
        return list(self._traced().captured)

    @property
    def output_types(self) -> list[DType]:
        return [tensor.dtype.base_dtype for tensor in self._traced().function.outputs]

    @property
    def stateful_ops(self) -> list[tuple[str, str]]:
        """The name and the type of each op of the body that has state."""
        return [(op.name, op.type) for op in self._traced().function.operations() if op._definition.stateful]

    @property
    def python_grad_func(self) -> Callable[..., Any] | None:
        return self._options.python_grad_func

    @property
    def grad_func_name(self) -> str | None:
        return get_default_graph()._library.gradients.get(self.name)

    def set_grad_func(self, grad_func: DefinedFunction) -> None:
        """Give the function the `grad_func` that it was defined without."""
        if self._options.grad_func is not None:
            raise ValueError("The function has a grad_func already.")
        self._options = replace(self._options, grad_func=grad_func)

    def add_to_graph(self, g: Graph) -> None:
        """Put the function into a graph's library."""
        with g.as_default():
            self._traced()

    def __call__(self, *args: Operand, name: str | None = None, **kwargs: Any) -> Any:
        """Add a call. Gives its tensor, a tuple if there are several, and the Operation if there are none."""
        if len(args) != len(self.declared_input_types):
            raise ValueError(f"Expected {len(self.declared_input_types)} arguments, but got {len(args)}.")
        with graph_of(args).as_default() as graph:
            traced = self._traced()
            function = traced.function
            pairs = zip(args, self.declared_input_types, strict=True)
            inputs = [*(convert_to_tensor(value, preferred_dtype=dtype) for value, dtype in pairs), *traced.captured]
            check_signature(function, inputs, self.output_types)
            attrs = {NO_SHAPE_INFERENCE: True, **{k: v for k, v in _hint_attrs(kwargs).items() if k.startswith("_")}}
            op = graph._create_op(traced.op_type, inputs, attrs, name or function.name.lstrip("_"))
        if self._options.shape_func is not None:
            shapes = self._options.shape_func(op)
            if len(shapes) != len(op.outputs):
                raise ValueError(f"shape_func gave {len(shapes)} shapes for {len(op.outputs)} results.")
            for tensor, shape in zip(op.outputs, shapes, strict=True):
                tensor.set_shape(shape)
        return op.outputs[0] if len(op.outputs) == 1 else tuple(op.outputs) or op

    def _as_function_name(self) -> FunctionName:
        return FunctionName(self.name)

    def _traced(self) -> _Traced:
        graph = get_default_graph()
        known = _TRACED.get(graphs_around(graph)[-1])
        if self not in known:
            known[self] = None
            try:
                known[self] = self._trace(graph)
            except BaseException:
                del known[self]
                raise
        traced = known[self]
        if traced is None:
            raise ValueError("A Defun cannot call itself. Write the recursion as a while_loop.")
        self._link_gradient(traced.function)
        return traced

    def _trace(self, outer: Graph) -> _Traced:
        body = _Body(outer, self._options)
        with body.as_default():
            parameters = [
                make_tensor("Placeholder", dtype=dtype, name=_parameter_name(name))
                for name, dtype in zip(self._names, self.declared_input_types, strict=True)
            ]
            with (
                variable_scope(get_variable_scope(), custom_getter=body.get_variable, auxiliary_name_scope=False),
                variable_creator_scope(body.make_variable),
            ):
                result = self._func(*parameters)
            results = [] if result is None else result if isinstance(result, list | tuple) else [result]
            if any(each is None for each in results):
                raise ValueError("A Defun cannot return None among its results.")
            outputs = [body._captured(convert_to_tensor(each)) for each in results]
        names = self._options.out_names
        if names and (len(names) != len(outputs) or len(set(names)) != len(names)):
            raise ValueError(f"out_names must name each of the {len(outputs)} results differently, but is {names}.")
        function = Function(
            self._wanted_name(body),
            body,
            [*parameters, *body.captures.values()],
            outputs,
            body.effects(),
            output_names=names or (),
            attrs={**_hint_attrs(self._hints), NO_SHAPE_INFERENCE: True},
            python_gradient=self._options.python_grad_func,
        )
        library = outer._library
        function = library.functions[library.add(function)]
        return _Traced(function, _op_type(function), list(body.captures))

    def _wanted_name(self, body: Graph) -> str:
        name = self._options.func_name
        if name and name in OP_DEFS:
            raise ValueError(f"A function cannot be named '{name}', which is the name of an op type.")
        # The checksum keeps a function that is called `Add`, say, apart from the op type.
        checksum = zlib.crc32(" ".join(op.type for op in body.get_operations()).encode())
        return name or f"{_python_name(self._func)}_{checksum:08x}"

    def _link_gradient(self, function: Function) -> None:
        gradient = self._options.grad_func
        gradients = function.graph._library.gradients
        if gradient is None or function.name in gradients:
            return
        gradients[function.name] = ""  # the gradient may call this function
        try:
            if isinstance(gradient, OverloadedFunction):
                gradient = gradient.instantiate([each.dtype for each in (*function.inputs, *function.outputs)])
            gradients[function.name] = gradient.name
        except BaseException:
            del gradients[function.name]
            raise


class OverloadedFunction:
    """A Defun without input types."""

    def __init__(
        self, func: Callable[..., Any], names: Sequence[str], options: _Options, hints: Mapping[str, Any]
    ) -> None:
        self._func = func
        self._names = names
        self._options = options
        self._hints = hints
        self._instances: dict[tuple[DType, ...], DefinedFunction] = {}

    def instantiate(self, input_types: Sequence[DTypeLike]) -> DefinedFunction:
        """The function for some dtypes."""
        key = tuple(as_dtype(each).base_dtype for each in input_types)
        if key not in self._instances:
            name = self._options.func_name
            options = replace(self._options, func_name=name and f"{name}_{''.join(map(_abbreviated, key))}")
            self._instances[key] = DefinedFunction(self._func, self._names[: len(key)], key, options, self._hints)
        return self._instances[key]

    def __call__(self, *args: Operand, **kwargs: Any) -> Any:
        """Add a call of the function for the dtypes of `args`."""
        tensors = [convert_to_tensor(each) for each in args]
        return self.instantiate([tensor.dtype for tensor in tensors])(*tensors, **kwargs)


def _abbreviated(dtype: DType) -> str:
    if dtype in (dtypes.bool, dtypes.string):
        return dtype.name[0]
    return dtype.name.replace("float", "f").replace("int", "i").replace("complex", "c")


def _python_name(func: Callable[..., Any]) -> str:
    return re.sub(r"\W", "", getattr(func, "__name__", ""), flags=re.ASCII).lstrip("_") or "function"


def _parameter_name(name: str) -> str:
    """TF reads only a function whose parameters have lower-case names that begin with a letter."""
    return re.sub(r"^[^a-z]+", "", re.sub(r"\W", "_", name.lower(), flags=re.ASCII)) or "arg"


def _op_type(function: Function) -> OpDef:
    def argument(name: str, tensor: Tensor) -> Arg:
        return Arg(name, tensor.dtype.base_dtype, "", "", is_ref=False, is_list=False)

    inputs = [argument(tensor.op.name, tensor) for tensor in function.inputs]
    outputs = [argument(function.result_name(index), tensor) for index, tensor in enumerate(function.outputs)]
    is_stateful = any(op._definition.stateful for op in function.operations())
    return replace(call_definition(function.name, inputs, outputs), stateful=is_stateful)


def get_extra_vars() -> list[Variable]:
    """The variables that the Defun being traced has got so far from `get_variable`."""
    graph = get_default_graph()
    return list(graph.variables) if isinstance(graph, _Body) else []


def get_extra_inputs() -> list[Tensor]:
    """The outer tensors that the Defun being traced has used so far."""
    graph = get_default_graph()
    return list(graph.captures) if isinstance(graph, _Body) else []


def get_extra_args() -> list[Tensor]:
    """The parameters that stand for `get_extra_inputs()`."""
    graph = get_default_graph()
    return list(graph.captures.values()) if isinstance(graph, _Body) else []
