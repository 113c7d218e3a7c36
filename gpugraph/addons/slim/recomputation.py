"""Trading time for memory: gradients that compute the activations again, or invert the layers to get them back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.addons.slim.scopes import arg_scope, current_arg_scope
from gpugraph.autodiff.custom import custom_gradient
from gpugraph.autodiff.gradients import gradients
from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient
from gpugraph.networks.layers.base import Layer
from gpugraph.ops.array.core import gated_tuple, identity, stop_gradient
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.template import Template, make_template
from gpugraph.variables.variable import Variable

Residual = Callable[..., Tensor]


def recompute_grad(
    fn: Callable[..., Any] | None = None, use_data_dep: object = "__rev_block_lib_default", tupleize_grads: bool = False
) -> Callable[..., Any]:
    """Decorate a function of tensors, so that its gradient runs it again and keeps none of its activations.

    It gets `is_recomputing` if it has that parameter. The second run waits for the gradients through control inputs,
    so `use_data_dep`, which does the same for compilers that drop those, has nothing to add.
    With `tupleize_grads`, no gradient is used before all are there.
    """
    if fn is None:
        return functools.partial(recompute_grad, use_data_dep=use_data_dep, tupleize_grads=tupleize_grads)
    is_told = "is_recomputing" in inspect.signature(fn).parameters

    def run(inputs: Sequence[Tensor], is_recomputing: bool) -> Any:
        return fn(*inputs, is_recomputing=is_recomputing) if is_told else fn(*inputs)

    @custom_gradient
    def recomputed(*inputs: Tensor) -> tuple[Any, Callable[..., Any]]:
        scope = get_variable_scope()
        defaults = current_arg_scope()

        def backward(*grads: Gradient, variables: Sequence[Variable] = ()) -> Any:
            with control_dependencies(grads), arg_scope(defaults), variable_scope(scope, reuse=True):
                copies = [identity(each) for each in inputs]
                outputs = nest.flatten(run(copies, True))
            found = gradients(outputs, [*copies, *variables], list(grads), stop_gradients=copies)
            found = gated_tuple(found) if tupleize_grads else found
            return (found[: len(inputs)], found[len(inputs) :]) if variables else found

        return run(inputs, False), backward

    return functools.wraps(fn)(lambda *args: recomputed(*args))


class RevBlock(Layer):
    """Reversible residual layers (Gomez et al., 2017): each gives `y1 = x1 + f(x2)` and `y2 = x2 + g(y1)`.

    `f` and `g` are functions, or lists with one for each layer. With side inputs, they get that list as well.
    With `use_efficient_backprop`, the gradient finds each layer's inputs from its outputs.
    """

    def __init__(
        self,
        f: Residual | Sequence[Residual],
        g: Residual | Sequence[Residual],
        num_layers: int = 1,
        f_side_input: Sequence[Tensor] | None = None,
        g_side_input: Sequence[Tensor] | None = None,
        use_efficient_backprop: bool = True,
        name: str = "revblock",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.f = _for_each_layer(f, num_layers, "f")
        self.g = _for_each_layer(g, num_layers, "g")
        self.num_layers = num_layers
        self.f_side_input = list(f_side_input or ())
        self.g_side_input = list(g_side_input or ())
        self._use_efficient_backprop = use_efficient_backprop

    def forward(self, x1: Tensor, x2: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs for these inputs."""
        return self((x1, x2))

    def backward(self, y1: Tensor, y2: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs that give these outputs."""
        return self((y1, y2), forward=False)

    def call(self, inputs: Sequence[Tensor], forward: bool = True) -> tuple[Tensor, Tensor]:
        first, second = inputs
        with variable_scope(get_variable_scope(), auxiliary_name_scope=False, use_resource=True):
            if forward:
                run = custom_gradient(self._with_gradient) if self._use_efficient_backprop else self._forward
                first, second = run(first, second, *self.f_side_input, *self.g_side_input)
            else:
                for f, g in zip(self.f[::-1], self.g[::-1], strict=True):
                    second -= _applied(g, first, self.g_side_input)
                    first -= _applied(f, second, self.f_side_input)
        made = [variable for each in (*self.f, *self.g) for variable in each.global_variables]
        self._trainable_weights = [variable for variable in made if variable.trainable]
        self._non_trainable_weights = [variable for variable in made if not variable.trainable]
        return first, second

    def _forward(self, first: Tensor, second: Tensor, *sides: Tensor) -> tuple[Tensor, Tensor]:
        count = len(self.f_side_input)
        for f, g in zip(self.f, self.g, strict=True):
            first += _applied(f, second, sides[:count])
            second += _applied(g, first, sides[count:])
        return first, second

    def _with_gradient(self, *inputs: Tensor) -> tuple[tuple[Tensor, Tensor], Callable[..., Any]]:
        outputs = self._forward(*inputs)

        def backward(*grads: Gradient, variables: Sequence[Variable] = ()) -> Any:
            halves = list(outputs)
            slopes = [convert_to_tensor(each) for each in grads]
            sides = [stop_gradient(each) for each in inputs[2:]]
            count = len(self.f_side_input)
            shared: list[TensorLike] = [*sides, *variables]
            parts = []
            for f, g in zip(self.f[::-1], self.g[::-1], strict=True):
                for function, read, own_sides in ((g, 0, sides[count:]), (f, 1, sides[:count])):
                    with control_dependencies(slopes):
                        x = stop_gradient(halves[read])
                    added = _applied(function, x, own_sides)
                    halves[1 - read] -= added
                    slope, *others = gradients(added, [x, *shared], slopes[1 - read])
                    slopes[read] = slopes[read] if slope is None else slopes[read] + slope
                    parts.append(others)
            totals = [_total(each) for each in zip(*parts, strict=True)]
            of_inputs = [*slopes, *totals[: len(sides)]]
            return (of_inputs, totals[len(sides) :]) if variables else of_inputs

        return outputs, backward


def _for_each_layer(functions: Residual | Sequence[Residual], count: int, role: str) -> list[Template]:
    listed = [functions] * count if callable(functions) else list(functions)
    if len(listed) != count:
        raise ValueError(f"`{role}` must be one function or a list of {count}, not of {len(listed)}.")
    return [make_template(f"revlayer_{index}/{role}", each) for index, each in enumerate(listed)]


def _applied(function: Residual, x: Tensor, sides: Sequence[Tensor]) -> Tensor:
    return function(x, list(sides)) if sides else function(x)


def _total(parts: Sequence[Gradient | None]) -> Tensor | None:
    present = [convert_to_tensor(each) for each in parts if each is not None]
    return add_n(present) if present else None


def rev_block(
    x1: Tensor,
    x2: Tensor,
    f: Residual | Sequence[Residual],
    g: Residual | Sequence[Residual],
    num_layers: int = 1,
    f_side_input: Sequence[Tensor] | None = None,
    g_side_input: Sequence[Tensor] | None = None,
    is_training: bool = True,
) -> tuple[Tensor, Tensor]:
    """Apply a new `RevBlock`."""
    block = RevBlock(f, g, num_layers, f_side_input, g_side_input, is_training, _reuse=get_variable_scope().reuse)
    return block.forward(x1, x2)
