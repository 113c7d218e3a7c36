"""`GradientTape` inside a graph. The graph is the record: a tape only notes which of its ops count."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from gpugraph.autodiff.backprop import Options
from gpugraph.autodiff.gradients import UnconnectedGradients, differentiate, source_tensor
from gpugraph.autodiff.sums import measured, zeros_for
from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.control_flow.vectorizing import stacked_results
from gpugraph.variables.variable import Variable


class GradientTape:
    """Differentiates what is built in its `with` block from the tensors that it watches.

    It watches the trainable variables that the block reads, unless `watch_accessed_variables` is false. It gives
    one result only, unless it is `persistent`.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._watch_accessed_variables = watch_accessed_variables
        self._graph = get_default_graph()
        self._clear()

    def _clear(self) -> None:
        # Moments are told by the graph's version, which is the number of its latest op.
        self._spans: list[tuple[int, float]] = []
        self._watched_since: dict[Tensor, int] = {}
        self._variables: list[Variable] = []
        self._is_spent = False

    @property
    def _is_recording(self) -> bool:
        return bool(self._spans) and self._spans[-1][1] == math.inf

    def __enter__(self) -> Self:
        if self._is_recording:
            raise ValueError("This tape is recording already, so it cannot be entered again.")
        if self._is_spent or get_default_graph() is not self._graph:
            self._graph = get_default_graph()
            self._clear()
        self._spans.append((self._graph.version, math.inf))
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_recording:
            self._spans[-1] = self._spans[-1][0], self._graph.version

    def watch(self, tensor: Any) -> None:
        """Follow a tensor or a variable, or a nest of them, from now on."""
        for each in nest.flatten(tensor):
            if not isinstance(each, TensorLike):
                raise ValueError(f"A tape can watch tensors and variables, not a {type(each).__name__}.")
            if isinstance(each, Variable):
                self._variables.append(each)
            self._watched_since.setdefault(source_tensor(each), self._graph.version)

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leave the block's ops off the tape."""
        if not self._is_recording:
            raise RuntimeError("This tape is not recording, so it cannot be stopped.")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forget all that was recorded and watched, and go on recording."""
        if not self._is_recording:
            raise ValueError("This tape is not recording, so it cannot be reset.")
        self._clear()
        self.__enter__()

    def watched_variables(self) -> tuple[Variable, ...]:
        """The variables that the tape follows, in the order of their creation."""
        by_op = {source_tensor(each).op: each for each in (*self._accessed_variables(), *self._variables)}
        return tuple(by_op[op] for op in sorted(by_op, key=lambda op: op._id))

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """As `tf.gradients`, along the recorded ops only. The result is nested as `sources` is."""
        weights = None if output_gradients is None else nest.flatten(output_gradients)
        targets = [convert_to_tensor(each) for each in nest.flatten(target)]
        results = self._played(unconnected_gradients)(targets, nest.flatten(sources), weights)
        return nest.pack_sequence_as(sources, results)

    def jacobian(
        self,
        target: Operand,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The gradient of each element of `target`, in the shape of `target` followed by that of the source.

        The rows are computed one after another in a loop, so the last two options, which tune TF's, have no effect.
        """
        target = convert_to_tensor(target)
        gradients = self._played(unconnected_gradients)
        shape, count = shapes.shape(target), shapes.size(target)
        flat_sources = nest.flatten(sources)

        def row(index: Tensor) -> list[Gradient | None]:
            weights = shapes.reshape(filling.one_hot(index, count, dtype=target.dtype), shape)
            return gradients([target], flat_sources, [weights])

        results = [
            None if rows is None else _unflattened(rows, shape, target.shape, source)
            for rows, source in zip(stacked_results(row, count), flat_sources, strict=True)
        ]
        return nest.pack_sequence_as(sources, results)

    def batch_jacobian(
        self,
        target: Operand,
        source: TensorLike,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor | None:
        """As `jacobian`, of each row of `target` for the same row of `source`. It must not depend on the others."""
        target = convert_to_tensor(target)
        given = target.shape.with_rank_at_least(2), source.shape.with_rank_at_least(2)
        if not given[0][:1].is_compatible_with(given[1][:1]):
            raise ValueError(f"target and source differ in batch size: their shapes are {given}.")
        gradients = self._played(unconnected_gradients)
        shape = shapes.shape(target)
        count = shapes.size(target) // shape[0]

        def row(index: Tensor) -> Gradient | None:
            weights = shapes.reshape(filling.one_hot(index, count, dtype=target.dtype), shape[1:])
            return gradients([target], [source], [shapes.broadcast_to(weights, shape)])[0]

        rows = stacked_results(row, count)
        if rows is None:
            return None
        by_example = shapes.transpose(shapes.reshape(rows, [count, shape[0], -1]), [1, 0, 2])
        result = shapes.reshape(by_example, joining.concat([shape, shapes.shape(source)[1:]], 0))
        result.set_shape(target.shape.concatenate(source.shape[1:]))
        return result

    def _played(self, unconnected: UnconnectedGradients | str) -> Callable[..., list[Gradient | None]]:
        """A function of targets, sources and weights, which differentiates what is on the tape now."""
        if self._is_spent:
            raise RuntimeError("A tape that is not persistent gives one result only. Pass persistent=True.")
        wants_zeros = UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO
        watched = {**self._watched_since, **dict.fromkeys(map(source_tensor, self._accessed_variables()), 0)}
        ops = self._recorded(watched)
        if not self._persistent:
            self.__exit__()
            self._is_spent = True

        def gradients(targets: list[Tensor], sources: list[Any], weights: list[Any] | None) -> list[Gradient | None]:
            tensors = [source_tensor(each) for each in sources]
            known = [each for each in tensors if each in watched or each.op in ops]
            results = differentiate(targets, known, weights, "gradients", Options(within=ops), wants_zeros)
            found = dict(zip(known, results, strict=True))
            return [found[each] if each in found else zeros_for(each) if wants_zeros else None for each in tensors]

        return gradients

    def _covers(self, op: Operation) -> bool:
        return any(start < op._id <= stop for start, stop in self._spans)

    def _accessed_variables(self) -> list[Variable]:
        if not self._watch_accessed_variables:
            return []
        trainable = self._graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        return [each for each in trainable if any(map(self._covers, _readers(source_tensor(each))))]

    def _recorded(self, watched: dict[Tensor, int]) -> set[Operation]:
        """The ops of the tape's blocks that depend on what was being watched when they were built."""
        ops: set[Operation] = set()
        pending = list(watched.items())
        while pending:
            tensor, since = pending.pop()
            for op in tensor._consumers:
                if op not in ops and (op._is_snapshot or (op._id > since and self._covers(op))):
                    ops.add(op)
                    pending += [(output, since if op._is_snapshot else 0) for output in op.outputs]
        return ops


def _readers(variable: Tensor) -> Iterator[Operation]:
    """The ops that use a variable. Its snapshot stands for it, and its initializer does not count."""
    for op in variable._consumers:
        if op._is_snapshot:
            yield from op.outputs[0]._consumers
        elif not op._definition.writes and not op._definition.by_name:
            yield op


def _unflattened(rows: Tensor, shape: Tensor, static_shape: TensorShape, source: TensorLike) -> Tensor:
    result = shapes.reshape(rows, joining.concat([shape, measured(source_tensor(source))], 0))
    result.set_shape(static_shape.concatenate(source.shape))
    return result
