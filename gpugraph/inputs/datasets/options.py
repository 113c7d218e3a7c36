"""`tf.data.Options`, and the nodes that stand for them.

Three show in what a program sees: `shuffle_and_repeat_fusion` (which is among the default optimizations) in the order
of a seeded shuffle, and `aggregator` and `latency_all_edges` in the statistics. The others are hints for speed, or
permit an order that is never taken.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import string
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.datasets.arguments import as_int64

if TYPE_CHECKING:
    from gpugraph.inputs.datasets.dataset import DatasetV2


class _Option:
    """An attribute that takes only values of one kind. If that is a group of options, it starts as an empty one."""

    def __init__(self, kind: type, default: object = None) -> None:
        self._kind = kind
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, group: _Group | None, owner: type) -> Any:
        if group is None:
            return self
        if issubclass(self._kind, _Group):
            return vars(group).setdefault(self._name, self._kind())
        return vars(group).get(self._name, self._default)

    def __set__(self, group: _Group, value: object) -> None:
        if not isinstance(value, self._kind):
            raise TypeError(f"The option {self._name} must be of type {self._kind.__name__}, not {value!r}.")
        vars(group)[self._name] = value


class _Group:
    def __init__(self) -> None:
        """Options are set as attributes."""

    def __setattr__(self, name: str, value: object) -> None:
        if not isinstance(getattr(type(self), name, None), _Option):
            raise AttributeError(f"{type(self).__name__} has no option '{name}'.")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        names = (name for name, each in vars(type(self)).items() if isinstance(each, _Option))
        return type(other) is type(self) and all(getattr(self, name) == getattr(other, name) for name in names)

    def _merged(self, other: Self) -> Self:
        if type(other) is not type(self):
            raise TypeError(f"Expected {type(self).__name__} to merge with, not {other!r}.")
        merged = type(self)()
        for name in vars(self) | vars(other):
            default, mine, theirs = (getattr(each, name) for each in (merged, self, other))
            if isinstance(mine, _Group):
                mine = mine._merged(theirs)
            elif default != mine != theirs != default:
                raise ValueError(f"The option {name} cannot be both {mine!r} and {theirs!r}.")
            setattr(merged, name, theirs if mine == default and not isinstance(mine, _Group) else mine)
        return merged


class StatsAggregator:
    """Gathers the statistics of the pipelines whose options name it."""

    def __init__(self) -> None:
        self._resource = apply_op("StatsAggregatorHandle")

    def get_summary(self) -> Tensor:
        """A serialized Summary, with a histogram for each tag."""
        return apply_op("StatsAggregatorSummary", self._resource)


class MapVectorizationOptions(_Group):
    """Hints. A function runs on many elements at once wherever that gives the same results."""

    enabled = _Option(bool)
    use_choose_fastest = _Option(bool)


class OptimizationOptions(_Group):
    """TF's rewrites of a pipeline. `shuffle_and_repeat_fusion` changes a seeded order, and the rest are hints."""

    apply_default_optimizations = _Option(bool)
    autotune = _Option(bool)
    autotune_algorithm = _Option(int)
    autotune_buffers = _Option(bool)
    autotune_cpu_budget = _Option(int)
    filter_fusion = _Option(bool)
    filter_with_random_uniform_fusion = _Option(bool)
    hoist_random_uniform = _Option(bool)
    map_and_batch_fusion = _Option(bool)
    map_and_filter_fusion = _Option(bool)
    map_fusion = _Option(bool)
    map_parallelization = _Option(bool)
    map_vectorization = _Option(MapVectorizationOptions)
    noop_elimination = _Option(bool)
    parallel_batch = _Option(bool)
    shuffle_and_repeat_fusion = _Option(bool)


class StatsOptions(_Group):
    """Where statistics go, and whether each stage records its latency. Tags start with `prefix`."""

    aggregator = _Option(StatsAggregator)
    counter_prefix = _Option(str, "")
    latency_all_edges = _Option(bool)
    prefix = _Option(str, "")


class ThreadingOptions(_Group):
    """Hints. A pipeline has threads of its own, and runs each op on one."""

    max_intra_op_parallelism = _Option(int)
    private_threadpool_size = _Option(int)


class DistributeOptions(_Group):
    """What a distribution strategy would do with the dataset. Iterators do not read these."""

    auto_shard = _Option(bool, True)
    num_devices = _Option(int)


_DEFAULT_REWRITES = ("map_and_batch_fusion", "noop_elimination", "shuffle_and_repeat_fusion")
_OTHER_REWRITES = (
    "filter_fusion",
    "filter_with_random_uniform_fusion",
    "hoist_random_uniform",
    "map_and_filter_fusion",
    "map_fusion",
    "map_parallelization",
    "parallel_batch",
)


class Options(_Group):
    """Settings for a whole pipeline, for `Dataset.with_options`."""

    experimental_deterministic = _Option(bool)
    experimental_distribute = _Option(DistributeOptions)
    experimental_optimization = _Option(OptimizationOptions)
    experimental_slack = _Option(bool)
    experimental_stateful_whitelist = _Option(list)
    experimental_stats = _Option(StatsOptions)
    experimental_threading = _Option(ThreadingOptions)

    def merge(self, options: Options) -> Options:
        """New options with the settings of both, which may not contradict each other."""
        return self._merged(options)

    def _rewrites(self) -> list[str]:
        """The names of the rewrites that are asked for, as OptimizeDataset takes them."""
        chosen = self.experimental_optimization
        defaults = _DEFAULT_REWRITES if chosen.apply_default_optimizations is not False else ()
        asked = {name: getattr(chosen, name) for name in sorted(_DEFAULT_REWRITES + _OTHER_REWRITES)}
        asked |= {name: asked[name] is not False for name in defaults}
        asked |= {
            "map_vectorization": chosen.map_vectorization.enabled,
            "inject_prefetch": chosen.autotune is not False and chosen.autotune_buffers,
            "make_sloppy": self.experimental_deterministic is False,
            "latency_all_edges": self.experimental_stats.latency_all_edges,
            "slack": self.experimental_slack,
        }
        return [name for name, is_asked in asked.items() if is_asked]

    def _changes_results(self) -> bool:
        """Whether a program could tell these from the default options."""
        return bool(self.experimental_stats.aggregator) or "shuffle_and_repeat_fusion" not in self._rewrites()


def with_options_applied(dataset: DatasetV2) -> DatasetV2:
    """The dataset behind the nodes for its options, as TF puts them before an iterator."""
    options = dataset.options()
    threading = options.experimental_threading
    if (count := threading.max_intra_op_parallelism) is not None:
        dataset = dataset._then("MaxIntraOpParallelismDataset", *as_int64(max_intra_op_parallelism=count))
    if (count := threading.private_threadpool_size) is not None:
        dataset = dataset._then("PrivateThreadPoolDataset", *as_int64(num_threads=count))
    if (rewrites := options._rewrites()) and not _uses_a_reference(dataset._variant_tensor):
        dataset = dataset._then("OptimizeDataset", constant(rewrites, string, name="optimizations"))
    if (tuning := options.experimental_optimization).autotune is not False:
        dataset = dataset._then(
            "ModelDataset", algorithm=tuning.autotune_algorithm, cpu_budget=tuning.autotune_cpu_budget
        )
    if (stats := options.experimental_stats).aggregator:
        dataset = dataset._then(
            "SetStatsAggregatorDataset", stats.aggregator._resource, stats.prefix, stats.counter_prefix
        )
    return dataset


def _uses_a_reference(last: Tensor) -> bool:
    """TF rewrites no pipeline that depends on a reference variable."""
    seen = {last}
    pending = [last]
    while pending:
        if (tensor := pending.pop()).dtype._is_ref_dtype:
            return True
        earlier = set(tensor.op.inputs) - seen
        seen |= earlier
        pending += earlier
    return False
