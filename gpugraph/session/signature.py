"""One combination of fetches and feeds, compiled once and run many times."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from gpugraph import lowering
from gpugraph.devices import OpFailed, Runtime, collector
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor import Tensor
from gpugraph.session.deferral import run_deferring
from gpugraph.session.feeds import Feed
from gpugraph.session.fetches import resolve
from gpugraph.session.targets import Cluster, Plan

_run_numbers = itertools.count()


def _finisher(tensor: Tensor, runtime: Runtime) -> Callable[[np.ndarray], np.ndarray] | None:
    """How to make the fetched value, if that is not the tensor's own array."""
    if tensor.dtype.is_quantized:
        return lambda array: array.view(array.dtype[0])
    if tensor.op.type != "GetSessionHandle":
        return None
    from gpugraph.ops.state.session_tensors import TensorHandle, store_in

    def wrapped(array: np.ndarray) -> np.ndarray:
        result = np.empty((), object)
        result.fill(TensorHandle(array.item(), store_in(runtime.resources)))
        return result

    return wrapped


def _finished(
    execute: Callable[[Any], Sequence[np.ndarray | None]],
    finishers: dict[int, Callable[[np.ndarray], np.ndarray]],
    feeds: Any,
) -> list[np.ndarray | None]:
    return [
        finishers[index](array) if index in finishers and array is not None else array
        for index, array in enumerate(execute(feeds))
    ]


class Signature:
    """The plan for some single fetches, given some single feed keys."""

    def __init__(
        self,
        graph: Graph,
        fetches: Sequence[Hashable],
        feed_keys: Sequence[Hashable],
        runtime: Runtime,
        cluster: Cluster | None = None,
    ) -> None:
        feeds = [Feed(graph, key) for key in feed_keys]
        elements = [resolve(graph, fetch) for fetch in fetches]
        fed = [feed.tensor for feed in feeds]
        if len(set(fed)) < len(fed):
            twice = next(tensor for tensor in fed if fed.count(tensor) > 1)
            raise ValueError(f"Tensor '{twice.name}' is fed more than once.")
        self._tensors = list(dict.fromkeys(each for each in elements if isinstance(each, Tensor)))
        targets = [each for each in elements if not isinstance(each, Tensor)]
        with nullcontext() if cluster else collector.paused():  # a cluster's tasks may be slow to answer
            subgraph = lowering.prune(fed, self._tensors, targets, (cluster or runtime).is_initialized)
            self.executable: Plan = cluster.plan(subgraph) if cluster else runtime.compile(lowering.lower(subgraph))
        self.is_final = subgraph.is_final
        self.last_run = next(_run_numbers)
        for feed, is_taken in zip(feeds, self.executable.takes_cuda_arrays, strict=True):
            feed.stays_on_gpu = is_taken
        self._execute = self.executable.run
        if not cluster and (deferred := lowering.deferred_enqueues(subgraph)):  # in a cluster, each task defers its own
            self._execute = partial(
                run_deferring, {op.name: lowering.origin_of(op) for op in deferred}, self.executable.run
            )
        if finishers := {
            index: each for index, tensor in enumerate(self._tensors) if (each := _finisher(tensor, runtime))
        }:
            self._execute = partial(_finished, self._execute, finishers)
        self._converters = [feed.convert for feed in feeds]
        positions = {tensor: position for position, tensor in enumerate(self._tensors)}
        self._positions = [positions[each] if isinstance(each, Tensor) else None for each in elements]

    def run(self, feed_values: Iterable[Any]) -> list[np.ndarray | np.generic | None]:
        """A value for each fetch: an array, a scalar, or None for an Operation."""
        self.last_run = next(_run_numbers)
        feeds = [convert(value) for convert, value in zip(self._converters, feed_values)] if self._converters else ()  # noqa: B905
        arrays = self._execute(feeds)
        results: list[np.ndarray | np.generic | None] = []
        for position in self._positions:
            if position is None:
                results.append(None)
            elif (array := arrays[position]) is None:
                problem = ValueError(f"Retval[{position}] does not have value: it is in a branch that was not taken.")
                raise OpFailed(problem, lowering.origin_of(self._tensors[position].op))
            else:
                results.append(np.ascontiguousarray(array) if array.ndim else array[()])  # in C order, as TF's are
        return results
