"""The datasets and transformations that choose among elements at random."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int64
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets import arguments, structure
from gpugraph.inputs.datasets.dataset import Dataset, DatasetV1Adapter, DatasetV2, made_by
from gpugraph.inputs.datasets.experimental import Transformation, scan
from gpugraph.inputs.datasets.structure import TensorSpec
from gpugraph.ops.array.filling import fill
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.shapes import expand_dims, shape, squeeze
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_max, reduce_min, reduce_sum
from gpugraph.ops.random.sampling import random_uniform

_INDEX = TensorSpec([], int64)
_ESTIMATE_EVERY = 32  # elements, between two estimates of how common each class is
_PRIOR_COUNT = 10  # for each class, so that none is ever thought impossible


class RandomDataset(DatasetV1Adapter):
    """Endless random numbers of 32 bits, as int64."""

    def __init__(self, seed: int | TensorLike | None = None) -> None:
        super().__init__(made_by("RandomDataset", _INDEX, *arguments.seeds(seed)))


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """For each index in `choice_dataset`, the next element of that dataset. One that has ended is passed over."""
    choices = choice_dataset.element_spec
    if type(choices) is not TensorSpec or not _INDEX.is_compatible_with(choices):
        raise TypeError(f"Each element of `choice_dataset` has to be one int64 index, but it is {choice_dataset!r}.")
    problem = "Cannot choose among datasets of different types: {} and {}."
    spec = reduce(lambda a, b: structure.widened(a, b, problem), (each.element_spec for each in datasets))
    inputs = choice_dataset._variant_tensor, [each._variant_tensor for each in datasets]
    return made_by("DirectedInterleaveDataset", spec, *inputs, sources=[choice_dataset, *datasets])


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Operand | Dataset | None = None, seed: int | TensorLike | None = None
) -> Dataset:
    """Takes each element from one of the datasets, chosen by `weights`: a vector, or a dataset of them."""

    def chosen(logits: Operand, seeds: Tensor) -> Tensor:
        return squeeze(apply_op("StatelessMultinomial", logits, 1, seeds), [0, 1])

    if isinstance(weights, DatasetV2):
        varying = weights.map(lambda *each: apply_op("Log", each, name="logits"))
        return choose_from_datasets(datasets, Dataset.zip((varying, RandomDataset(seed).batch(2))).map(chosen))
    logits = [[1.0] * len(datasets)] if weights is None else _logits(weights, len(datasets))
    if len(datasets) == 1:
        return datasets[0]
    return choose_from_datasets(datasets, RandomDataset(seed).batch(2).map(lambda seeds: chosen(logits, seeds)))


def _logits(weights: Operand, count: int) -> Tensor:
    vector = convert_to_tensor(weights, name="weights")
    if vector.dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(f"`weights` must be of float32 or float64, not {vector.dtype.name}.")
    if not vector.shape.is_compatible_with([count]):
        raise ValueError(
            f"`weights` must be a vector with one for each of {count} datasets, not of shape {vector.shape}."
        )
    return expand_dims(apply_op("Log", vector, name="logits"), 0)


def _mixture(initial: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """How likely each class is to be accepted, and the share of elements that can be taken without any test."""
    ratio = target / (initial + np.finfo(initial.dtype.as_numpy_dtype).tiny)
    largest, share = reduce_max(ratio), reduce_min(ratio)
    return (ratio - share) / (largest - share), share


def _estimated(classes: Dataset, target: Tensor) -> Dataset:
    """For each element, the distribution of the classes so far."""
    count = target.shape[0].value or shape(target)[0]

    def update(seen: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        seen += reduce_sum(apply_op("OneHot", batch, count, np.int64(1), np.int64(0)), 0)
        estimate = cast(seen / reduce_sum(seen), dtypes.float32)
        return seen, apply_op("Tile", expand_dims(estimate, 0), [_ESTIMATE_EVERY, 1])

    prior = fill([count], np.int64(_PRIOR_COUNT))
    return classes.batch(_ESTIMATE_EVERY).apply(scan(prior, update)).unbatch()


def rejection_resample(
    class_func: Callable[..., Tensor],
    target_dist: Operand,
    initial_dist: Operand | None = None,
    seed: int | None = None,
) -> Transformation:
    """Pairs of a class and an element, thinned out so that the classes come as often as `target_dist` says.

    Without `initial_dist`, how often they come in the input is estimated on the way.
    """

    def is_accepted(label: Tensor, chance: Tensor, element: Any) -> Tensor:
        return random_uniform([], seed=seed) < chance

    def transform(dataset: Dataset) -> Dataset:
        target = convert_to_tensor(target_dist, name="target_dist")
        classes = dataset.map(class_func)
        known_share = None
        if initial_dist is None:
            initials = _estimated(classes, target)
            mixtures = initials.map(lambda initial: _mixture(initial, target))
            chances, shares = mixtures.map(lambda chance, _: chance), mixtures.map(lambda _, share: share)
        else:
            initial = convert_to_tensor(initial_dist, name="initial_dist")
            initials, chances, shares = (
                Dataset.from_tensors(each).repeat() for each in (initial, *_mixture(initial, target))
            )
            if (wanted := constant_value(target)) is not None and (given := constant_value(initial)) is not None:
                with np.errstate(all="ignore"):
                    known_share = np.min(wanted / given)
        chances = Dataset.zip((chances, initials)).map(lambda chance, _: chance)  # TF's two nodes, which only warn
        rated = Dataset.zip((chances, classes, dataset)).map(
            lambda chance, label, each: (label, gather(chance, label), each)
        )
        accepted = rated.filter(is_accepted).map(lambda label, _, each: (label, each)).prefetch(3)
        if known_share == 0:
            return accepted
        untested = Dataset.zip((classes, dataset))
        if known_share == 1:
            return untested
        return sample_from_datasets([untested, accepted], shares.map(lambda share: [(share, 1.0 - share)]), seed)

    return transform
