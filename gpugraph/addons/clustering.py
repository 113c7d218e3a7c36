"""K-means as a graph: Lloyd's algorithm, and its mini-batch form (Sculley, 2010)."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import float32, int64
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.core import group, identity
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import segments
from gpugraph.ops.math.arithmetic import maximum, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import argmin, reduce_min, reduce_sum
from gpugraph.ops.nn.activations import l2_normalize
from gpugraph.ops.random import sampling
from gpugraph.ops.state import assignments
from gpugraph.training.types import Update
from gpugraph.variables.variable import Variable

SQUARED_EUCLIDEAN_DISTANCE = "squared_euclidean"
COSINE_DISTANCE = "cosine"
RANDOM_INIT = "random"


class KMeans:
    """Clusters the rows of `inputs`, a matrix or a list of them.

    The centres start as random rows, or as `initial_clusters`: a matrix, or a function of the inputs and the count.
    A step moves each to the mean of its rows or, with `use_mini_batch`, to the mean of all that it has ever had.
    """

    def __init__(
        self,
        inputs: Operand,
        num_clusters: Operand,
        initial_clusters: Operand | Callable[[Tensor, Operand], Operand] = RANDOM_INIT,
        distance_metric: str = SQUARED_EUCLIDEAN_DISTANCE,
        use_mini_batch: bool = False,
        mini_batch_steps_per_iteration: int = 1,
        random_seed: int = 0,
        kmeans_plus_plus_num_retries: int = 2,
        kmc2_chain_length: int = 200,
    ) -> None:
        if isinstance(initial_clusters, str) and initial_clusters != RANDOM_INIT:
            raise NotImplementedError(
                f"initial_clusters={initial_clusters!r} is not supported: use 'random' or a matrix."
            )
        if use_mini_batch and mini_batch_steps_per_iteration != 1:
            raise NotImplementedError("Only mini_batch_steps_per_iteration=1 is supported.")
        if distance_metric not in (SQUARED_EUCLIDEAN_DISTANCE, COSINE_DISTANCE):
            raise ValueError(f"Unsupported distance metric {distance_metric!r}")
        self._inputs = [convert_to_tensor(each) for each in (inputs if isinstance(inputs, list) else [inputs])]
        self._count = num_clusters
        self._initial = initial_clusters
        self._seed = random_seed
        self._is_cosine = distance_metric == COSINE_DISTANCE
        self._use_mini_batch = use_mini_batch

    def training_graph(
        self,
    ) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...], tuple[Tensor, ...], Variable, Tensor, Update]:
        """Build the model, and give six things.

        For each input: its distances to all centres, its nearest centres, and its distances to those. Then whether the
        centres have been chosen, the op that chooses them, and the op that makes a step.
        """
        centres = Variable(filling.zeros([0], float32), name="clusters", validate_shape=False)
        is_chosen = Variable(False, name="initialized")
        inputs = [self._normalized(each) for each in self._inputs]
        rows = joining.concat(inputs, 0)

        def choose() -> Tensor:
            with control_dependencies(
                [assignments.assign(centres, self._normalized(self._first(rows)), validate_shape=False)]
            ):
                return identity(assignments.assign(is_chosen, True))

        init_op = cond(is_chosen, lambda: identity(is_chosen), choose)
        distances = tuple(self._distances(each, centres) for each in inputs)
        nearest = tuple(argmin(each, 1) for each in distances)
        scores = tuple(maximum(reduce_min(each, 1), 0) for each in distances)
        return distances, nearest, scores, is_chosen, init_op, self._step(centres, rows, joining.concat(nearest, 0))

    def _normalized(self, rows: Operand) -> Tensor:
        return l2_normalize(rows, 1) if self._is_cosine else convert_to_tensor(rows)

    def _first(self, rows: Tensor) -> Operand:
        if isinstance(self._initial, str):
            size = shapes.shape(rows, out_type=int64)[0]
            return gather(rows, sampling.random_uniform([self._count], 0, size, int64, self._seed))
        return self._initial(rows, self._count) if callable(self._initial) else self._initial

    def _distances(self, rows: Tensor, centres: Variable) -> Tensor:
        dots = matmul(rows, self._normalized(centres), transpose_b=True)
        if self._is_cosine:
            return 1 - dots
        return reduce_sum(square(rows), 1, keepdims=True) - 2 * dots + reduce_sum(square(centres), 1)

    def _step(self, centres: Variable, rows: Tensor, nearest: Tensor) -> Update:
        sums = segments.unsorted_segment_sum(rows, nearest, self._count)
        counts = segments.unsorted_segment_sum(filling.ones_like(nearest), nearest, self._count)
        weights = cast(counts, float32)[:, None]
        if not self._use_mini_batch:
            return assignments.assign(centres, self._normalized(sums / maximum(weights, 1)))
        totals = assignments.assign_add(Variable(filling.ones([self._count], int64)), counts)
        # TF races here, and in some runs counts the batch twice.
        return group(assignments.assign_add(centres, (sums - weights * centres) / cast(totals, float32)[:, None]))
