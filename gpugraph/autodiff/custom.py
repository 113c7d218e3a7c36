"""Functions that bring their own gradient."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.autodiff.gradients import gradients, source_tensor
from gpugraph.autodiff.rules import register_anonymous
from gpugraph.autodiff.worklist import is_differentiable
from gpugraph.framework import nest
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient, InputGradients, Operand
from gpugraph.ops.array.core import identity, identity_n
from gpugraph.variables.variable import Variable


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorator for `f(*tensors)` that returns `(result, grad_fn)`; the decorated function returns the result alone.

    `grad_fn(*result_gradients)` gives the inputs' gradients. If `f` reads trainable variables, `grad_fn` takes them
    as `variables=` and gives `(input_gradients, variable_gradients)`.
    """

    @functools.wraps(f)
    def decorated(*args: Operand, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError("A function with a custom gradient takes no keyword arguments.")
        inputs = [convert_to_tensor(each) for each in args]
        result, grad_fn = f(*inputs)
        outputs = [convert_to_tensor(each) for each in nest.flatten(result)]
        variables = get_dependent_variables(
            inputs, [identity(each) for each in outputs]
        )  # TF leaves these nodes behind
        signature = inspect.getfullargspec(grad_fn)
        if not ("variables" in signature.args + signature.kwonlyargs or signature.varkw):
            if any(hasattr(variable, "handle") for variable in variables):
                raise TypeError("A function with a custom gradient uses variables, so grad_fn must accept `variables`.")
            variables = []  # as in TF, reference variables are then constants

        def rule(op: Operation, *grads: Gradient | None) -> InputGradients:
            given = grads[: len(outputs)]
            input_grads, variable_grads = grad_fn(*given, variables=variables) if variables else (grad_fn(*given), [])
            if len(variable_grads) != len(variables):
                raise ValueError(
                    "The grad_fn of a custom_gradient has to give as many variable gradients as there are `variables`."
                )
            return [None] * len(outputs) + nest.flatten(input_grads) + list(variable_grads)

        graph = outputs[0].graph
        with graph.gradient_override_map({"IdentityN": register_anonymous(graph, rule)}):
            passed = identity_n([*outputs, *inputs, *variables])
        return nest.pack_sequence_as(result, passed[: len(outputs)])

    return decorated


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, differentiated as if it gave back its arguments."""

    def passing(*args: Tensor) -> tuple[Any, Callable[..., Any]]:
        def unchanged(*grads: Gradient, variables: Sequence[Variable] | None = None) -> Any:
            return grads if variables is None else (grads, [None] * len(variables))

        return f(*args), unchanged

    return functools.wraps(f)(custom_gradient(passing))


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose gradient runs it again and so need not keep its intermediate values. It must not be random."""

    def forgetting(*args: Tensor) -> tuple[Any, Callable[..., Any]]:
        def recomputed(*grads: Gradient, variables: Sequence[Variable] | None = None) -> Any:
            # The copies keep the second run of `f` late, and keep it from being merged with the first.
            with control_dependencies(grads):
                copies = [make_tensor("DeepCopy", each) for each in args]
            results = gradients(nest.flatten(f(*copies)), [*copies, *(variables or ())], grads)
            return results if variables is None else (results[: len(args)], results[len(args) :])

        return f(*args), recomputed

    return functools.wraps(f)(custom_gradient(forgetting))


def get_dependent_variables(input_ops: list[Tensor], output_ops: list[Tensor]) -> list[Variable]:
    """The trainable variables that some tensors depend on, other than through the tensors `input_ops`."""
    seen = set(input_ops)
    pending = list(output_ops)
    while pending:
        tensor = pending.pop()
        if tensor not in seen and is_differentiable(tensor):
            seen.add(tensor)
            pending += tensor.op.inputs
    trainable = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return [variable for variable in trainable if source_tensor(variable) in seen]
