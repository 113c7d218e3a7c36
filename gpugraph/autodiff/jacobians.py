"""Whole Jacobians, a row in each iteration of a loop."""

from __future__ import annotations

from typing import Any

from gpugraph.autodiff.gradients import gradients
from gpugraph.autodiff.sums import dense
from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array import gathering, joining, shapes
from gpugraph.ops.control_flow.vectorizing import stacked_results


def jacobian(output: Tensor, inputs: Any, use_pfor: bool = True, parallel_iterations: int | None = None) -> Any:
    """For each of `inputs`, the derivatives of `output`, shaped as `output` and then as the input; or None.

    The last two arguments choose how TF computes the same values.
    """
    sources = nest.flatten(inputs)
    flat = shapes.reshape(output, [-1])

    def row(index: Tensor) -> list[Tensor | None]:
        return [each if each is None else dense(each) for each in gradients(gathering.gather(flat, index), sources)]

    results = []
    for rows, source in zip(stacked_results(row, shapes.size(flat)), sources, strict=True):
        if rows is not None:
            rows = shapes.reshape(rows, joining.concat([shapes.shape(output), shapes.shape(rows)[1:]], 0))
            rows.set_shape(output.shape.concatenate(source.shape))
        results.append(rows)
    return nest.pack_sequence_as(inputs, results)


def batch_jacobian(
    output: Tensor, inp: Tensor, use_pfor: bool = True, parallel_iterations: int | None = None
) -> Tensor | None:
    """The Jacobian of each `output[i]` by `inp[i]`, given that it depends on no other example."""
    output.shape[:1].assert_is_compatible_with(inp.shape[:1])
    flat = shapes.reshape(output, [shapes.shape(output)[0], -1])

    def column(index: Tensor) -> Tensor | None:
        (gradient,) = gradients(gathering.gather(flat, index, axis=1), inp)
        return gradient if gradient is None else dense(gradient)

    columns = stacked_results(column, shapes.shape(flat)[1])
    if columns is None:
        return None
    by_example = shapes.transpose(
        shapes.reshape(columns, [shapes.shape(flat)[1], shapes.shape(flat)[0], -1]), [1, 0, 2]
    )
    result = shapes.reshape(by_example, joining.concat([shapes.shape(output), shapes.shape(inp)[1:]], 0))
    result.set_shape(output.shape.concatenate(inp.shape[1:]))
    return result
