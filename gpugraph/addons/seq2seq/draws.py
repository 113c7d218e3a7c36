"""The random choices of decoding helpers."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.array.padding import pad
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, less
from gpugraph.ops.math.elementary import sigmoid
from gpugraph.ops.math.reductions import reduce_prod
from gpugraph.ops.random.sampling import multinomial, random_uniform


def _shaped(draw: Callable[[Tensor], Tensor], sample_shape: Operand) -> Tensor:
    """`draw(count)`, with its first axis unfolded to `sample_shape`."""
    with name_scope(None, "call_sampler", [sample_shape]):
        leading = convert_to_tensor(sample_shape, int32, "sample_shape")
        is_scalar = cast(equal(shapes.rank(leading), 0), int32)
        leading = shapes.reshape(leading, pad(shapes.shape(leading), [[is_scalar, 0]], constant_values=1))
        samples = draw(reduce_prod(leading))
        return shapes.reshape(samples, joining.concat([leading, shapes.shape(samples)[1:]], 0))


def bernoulli_sample(
    probs: Operand | None = None,
    logits: Operand | None = None,
    dtype: DTypeLike = int32,
    sample_shape: Operand = (),
    seed: int | None = None,
) -> Tensor:
    """Ones with the given probabilities or log odds, and else zeros, for each element of `sample_shape`."""
    if probs is None:
        if logits is None:
            raise ValueError("Give either probs or logits.")
        probs = sigmoid(logits, name="probs")
    chances = convert_to_tensor(probs, name="probs")
    shape = shapes.shape(chances)

    def draw(count: Tensor) -> Tensor:
        uniform = random_uniform(joining.concat([[count], shape], 0), seed=seed, dtype=chances.dtype)
        return cast(less(uniform, chances), dtype)

    return _shaped(draw, sample_shape)


def categorical_sample(
    logits: Operand, dtype: DTypeLike = int32, sample_shape: Operand = (), seed: int | None = None
) -> Tensor:
    """Classes drawn by the logits along the last axis, for each element of `sample_shape`."""
    scores = convert_to_tensor(logits, name="logits")
    classes = shapes.shape(scores)[-1]
    shape = shapes.shape(scores)[:-1]

    def draw(count: Tensor) -> Tensor:
        rows = scores if scores.shape.rank == 2 else shapes.reshape(scores, [-1, classes])
        drawn = multinomial(rows, count, seed, output_dtype=int32)
        return cast(shapes.reshape(shapes.transpose(drawn), joining.concat([[count], shape], 0)), dtype)

    return _shaped(draw, sample_shape)
