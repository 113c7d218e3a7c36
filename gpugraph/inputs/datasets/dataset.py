"""`tf.data.Dataset`. Each method adds the nodes that TF's does; the `*_ops` modules say what they do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from typing import Any, NoReturn

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int64, string, variant
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.inputs.datasets import arguments, iterators, structure
from gpugraph.inputs.datasets.arguments import as_int64
from gpugraph.inputs.datasets.definitions import AUTOTUNE
from gpugraph.inputs.datasets.functions import Traced, make_op_with_functions, trace
from gpugraph.inputs.datasets.options import Options
from gpugraph.inputs.datasets.source_ops import attach_generator
from gpugraph.inputs.datasets.structure import Spec, TensorSpec


class DatasetV2(structure.Structured):
    """The methods of datasets. A subclass hands the constructor its variant tensor, and has an `element_spec`."""

    _own_options: Options | None = None

    def __init__(self, variant_tensor: Tensor) -> None:
        self._variant_tensor = variant_tensor

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """The dataset whose one element is `tensors`."""
        value, spec = structure.normalized(tensors)
        return made_by("TensorDataset", spec, structure.to_tensors(spec, value))

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """The slices of `tensors` along their first axis."""
        value, spec = structure.normalized(tensors)
        sliced = structure.unbatched(spec)
        return made_by("TensorSliceDataset", sliced, _by_rows(value))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any,
        output_shapes: Any = None,
        args: Sequence[Operand] | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields. It is called anew for each pass, with the values of the tensors `args`."""
        if not callable(generator):
            raise TypeError("`generator` must be callable.")
        spec = structure.spec_from(output_types, output_shapes)
        given = [convert_to_tensor(each, name=f"args_{index}") for index, each in enumerate(args or ())]

        def generate(_: Tensor) -> Dataset:
            dataset = made_by("PyGeneratorDataset", spec, given)
            attach_generator(dataset._variant_tensor.op, generator, spec)
            return dataset

        return Dataset.from_tensors(0).flat_map(generate)

    @staticmethod
    def range(*args: Operand) -> Dataset:
        """The int64 numbers of `range(stop)`, `range(start, stop)` or `range(start, stop, step)`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Invalid arguments to RangeDataset: {args}")
        start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return made_by("RangeDataset", TensorSpec([], int64), *as_int64(start=start, stop=stop, step=step))

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        """Takes an element from each of a nesting of datasets, until one ends."""
        members = structure.flatten(datasets)
        if not members or not all(isinstance(each, DatasetV2) for each in members):
            raise TypeError(f"Dataset.zip() takes a tuple or dict of datasets, not {datasets!r}.")
        spec = structure.map_leaves(lambda each: each.element_spec, datasets)
        return made_by("ZipDataset", spec, [each._variant_tensor for each in members], sources=members)

    @staticmethod
    def list_files(file_pattern: Operand, shuffle: bool | None = None, seed: int | TensorLike | None = None) -> Dataset:
        """The names of the files that match some patterns, shuffled unless `shuffle` is False."""
        with arguments.matching_some(file_pattern) as names:
            dataset = made_by("TensorSliceDataset", TensorSpec([], string), [names])
            return dataset.shuffle(arguments.count_of(names), seed) if shuffle is None or shuffle else dataset

    def map(self, map_func: Callable[..., Any], num_parallel_calls: Operand | None = None) -> Dataset:
        """`map_func` of each element, in order. It is called once, now, with symbolic tensors."""
        f = trace(map_func, self.element_spec, "Dataset.map")
        if num_parallel_calls is None:
            return self._then("MapDataset", f.captured, f=f, spec=f.output_spec)
        calls = convert_to_tensor(num_parallel_calls, dtypes.int32, "num_parallel_calls")
        return self._then("ParallelMapDataset", f.captured, calls, f=f, spec=f.output_spec)

    def filter(self, predicate: Callable[..., Operand]) -> Dataset:
        """The elements for which `predicate` is true."""
        f = traced_predicate(predicate, self.element_spec, "Dataset.filter")
        return self._then("FilterDataset", f.captured, predicate=f)

    def flat_map(self, map_func: Callable[..., Dataset]) -> Dataset:
        """The elements of the datasets that `map_func` makes of the elements, one dataset after another."""
        f, spec = traced_dataset(map_func, self.element_spec, "Dataset.flat_map")
        return self._then("FlatMapDataset", f.captured, f=f, spec=spec)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: Operand = AUTOTUNE,
        block_length: Operand = 1,
        num_parallel_calls: Operand | None = None,
    ) -> Dataset:
        """As `flat_map`, but `cycle_length` datasets take turns to give `block_length` elements."""
        f, spec = traced_dataset(map_func, self.element_spec, "Dataset.interleave")
        lengths = as_int64(cycle_length=cycle_length, block_length=block_length)
        if num_parallel_calls is None:
            return self._then("InterleaveDataset", f.captured, *lengths, f=f, spec=spec)
        calls = as_int64(num_parallel_calls=num_parallel_calls)
        return self._then("ParallelInterleaveDatasetV2", f.captured, *lengths, *calls, f=f, spec=spec)

    def concatenate(self, dataset: DatasetV2) -> Dataset:
        """This dataset's elements, and then the other's."""
        problem = "Cannot concatenate datasets of different types: {} and {}"
        spec = structure.widened(self.element_spec, dataset.element_spec, problem)
        return made_by(
            "ConcatenateDataset", spec, self._variant_tensor, dataset._variant_tensor, sources=[self, dataset]
        )

    def enumerate(self, start: Operand = 0) -> Dataset:
        """Pairs of a number, counted from `start`, and an element."""
        return Dataset.zip((Dataset.range(start, np.iinfo(np.int64).max), self))

    def shuffle(
        self, buffer_size: Operand, seed: int | TensorLike | None = None, reshuffle_each_iteration: bool | None = None
    ) -> Dataset:
        """Draws each element at random from a buffer of the next `buffer_size`."""
        inputs = *as_int64(buffer_size=buffer_size), *arguments.seeds(seed)
        return self._then("ShuffleDataset", *inputs, reshuffle_each_iteration=reshuffle_each_iteration)

    def repeat(self, count: Operand | None = None) -> Dataset:
        """`count` passes over this dataset; endless ones for None or -1."""
        return self._then("RepeatDataset", *as_int64(count=-1 if count is None else count))

    def take(self, count: Operand) -> Dataset:
        """The first `count` elements; all for -1."""
        return self._then("TakeDataset", *as_int64(count=count))

    def skip(self, count: Operand) -> Dataset:
        """All but the first `count` elements; none for -1."""
        return self._then("SkipDataset", *as_int64(count=count))

    def shard(self, num_shards: Operand, index: Operand) -> Dataset:
        """Every `num_shards`th element, from the one at `index` on."""
        return self._then("ShardDataset", *as_int64(num_shards=num_shards, index=index))

    def cache(self, filename: Operand = "") -> Dataset:
        """Keeps the first complete pass for later ones: in memory, or in a file whose name starts with `filename`."""
        return self._then("CacheDataset", convert_to_tensor(filename, string, "filename"))

    def prefetch(self, buffer_size: Operand | None) -> Dataset:
        """Prepares at least `buffer_size` elements in advance, on another thread."""
        return self._then("PrefetchDataset", *as_int64(buffer_size=AUTOTUNE if buffer_size is None else buffer_size))

    def batch(self, batch_size: Operand, drop_remainder: Operand = False) -> Dataset:
        """Stacks of `batch_size` elements. The last may be smaller, unless it is dropped."""
        (size,) = as_int64(batch_size=batch_size)
        drop = arguments.as_drop_remainder(drop_remainder)
        return self._then("BatchDatasetV2", size, drop, spec=arguments.batched(self.element_spec, size, drop))

    def padded_batch(
        self, batch_size: Operand, padded_shapes: Any, padding_values: Any = None, drop_remainder: Operand = False
    ) -> Dataset:
        """As `batch`, with each component first padded to its shape; a size of None or -1 is the batch's largest."""
        (size,) = as_int64(batch_size=batch_size)
        spec, shapes, values = arguments.padding(self.element_spec, padded_shapes, padding_values)
        drop = arguments.as_drop_remainder(drop_remainder)
        return self._then("PaddedBatchDatasetV2", size, shapes, values, drop, spec=arguments.batched(spec, size, drop))

    def unbatch(self) -> Dataset:
        """The slices of every element along its first axis."""
        spec = structure.unbatched(self.element_spec)
        return self.map(lambda *element: tuple(_by_rows(element)))._then("UnbatchDataset", spec=spec)

    def window(
        self, size: Operand, shift: Operand | None = None, stride: Operand = 1, drop_remainder: Operand = False
    ) -> Dataset:
        """Windows of `size` elements that are `stride` apart, one every `shift`. Each component is a dataset."""
        sizes = as_int64(size=size, shift=size if shift is None else shift, stride=stride)
        spec = structure.map_leaves(DatasetSpec, self.element_spec)
        return self._then("WindowDataset", *sizes, arguments.as_drop_remainder(drop_remainder), spec=spec)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """The state that `reduce_func(state, element)` leaves after the last element."""
        with name_scope("initial_state"):
            state, spec = structure.normalized(initial_state)
        f, spec = traced_with_state(reduce_func, spec, self.element_spec, "Dataset.reduce", lambda result: result)
        inputs = self._variant_tensor, structure.to_tensors(spec, state), f.captured
        op = make_op_with_functions("ReduceDataset", *inputs, f=f, **structure.element_attrs(spec))
        return structure.from_tensors(spec, op.outputs)

    def apply(self, transformation_func: Callable[[Any], Dataset]) -> Dataset:
        """`transformation_func(self)`."""
        dataset = transformation_func(self)
        if not isinstance(dataset, DatasetV2):
            raise TypeError(f"The function given to apply() returned {dataset!r} instead of a Dataset.")
        return dataset

    def with_options(self, options: Options) -> Dataset:
        """The same dataset with more options. They hold for the whole pipeline, and may not contradict each other."""
        dataset = VariantDataset(self._variant_tensor, self.element_spec)
        dataset._sources = [self]
        dataset._own_options = self.options().merge(options)
        return dataset

    def options(self) -> Options:
        """The options of this dataset and of all its inputs."""
        merged = Options()
        pending: list[DatasetV2] = [self]
        seen = set()
        while pending:
            if (dataset := pending.pop()) not in seen:
                seen.add(dataset)
                merged = merged.merge(dataset._own_options) if dataset._own_options else merged
                pending += dataset._inputs()
        return merged

    def _inputs(self) -> Sequence[DatasetV2]:
        return []

    @property
    def _flat_structure(self) -> dict[str, Any]:
        """The attrs with which a subclass describes the elements to its op."""
        return structure.element_attrs(self.element_spec)

    def _then(self, op_type: str, *inputs: Operand, spec: Spec | None = None, **attrs: Any) -> Dataset:
        spec = self.element_spec if spec is None else spec
        return made_by(op_type, spec, self._variant_tensor, *inputs, sources=[self], **attrs)

    def _as_component(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec, self._variant_tensor.shape if self._variant_tensor.shape.rank else ())

    @staticmethod
    def _stacked(datasets: Sequence[DatasetV2]) -> Dataset:
        """A list of datasets as one component, which `from_tensor_slices` and `unbatch` take apart."""
        widen = partial(structure.widened, problem="The datasets in a list have different types {} and {}")
        spec = reduce(widen, (each.element_spec for each in datasets))
        return VariantDataset(apply_op("Pack", [each._variant_tensor for each in datasets]), spec)

    def __iter__(self) -> NoReturn:
        raise RuntimeError("A dataset cannot be iterated over in Python: run `make_one_shot_iterator().get_next()`.")

    def __repr__(self) -> str:
        shapes = str(structure.map_leaves(str, self.output_shapes)).replace("'", "")
        return f"<{type(self).__name__} shapes: {shapes}, types: {self.output_types!r}>"


class Dataset(DatasetV2):
    """A sequence of elements, each a tensor or a nesting of tuples and dicts of them. Methods give new datasets.

    A subclass defines `_as_variant_tensor()`, and either `element_spec` or `output_types` and `output_shapes`.
    """

    def __init__(self) -> None:
        with suppress(AttributeError):  # older subclasses call this first, and their op is added when it is needed
            self._variant_tensor = self._as_variant_tensor()

    def __getattr__(self, name: str) -> Any:
        if name == "_variant_tensor":
            self._variant_tensor = self._as_variant_tensor()
            return self._variant_tensor
        return object.__getattribute__(self, name)

    def _as_variant_tensor(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _as_variant_tensor.")

    @cached_property
    def element_spec(self) -> Spec:  # type: ignore[override]
        """The spec of each component."""
        kind = type(self)
        if kind.output_types is Dataset.output_types:
            raise NotImplementedError(f"{kind.__name__} must define element_spec or output_types.")
        shapes = None if kind.output_shapes is Dataset.output_shapes else self.output_shapes
        classes = None if kind.output_classes is Dataset.output_classes else self.output_classes
        return structure.spec_from(self.output_types, shapes, classes)

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: SparseTensor) -> Dataset:
        """The indices, the values and the dense shape of each row."""
        if not isinstance(sparse_tensor, SparseTensor):
            raise TypeError(f"Expected a SparseTensor, not {sparse_tensor!r}.")
        rank = (sparse_tensor.indices.shape[1] - 1).merge_with(sparse_tensor.dense_shape.shape[0] - 1)
        spec = TensorSpec([None, rank], int64), TensorSpec([None], sparse_tensor.dtype), TensorSpec([rank], int64)
        return made_by("SparseTensorSliceDataset", spec, *sparse_tensor._components())

    def map_with_legacy_function(
        self, map_func: Callable[..., Any], num_parallel_calls: Operand | None = None
    ) -> Dataset:
        """`map`, whose function may use every op here."""
        return self.map(map_func, num_parallel_calls)

    def filter_with_legacy_function(self, predicate: Callable[..., Operand]) -> Dataset:
        """`filter`, whose function may use every op here."""
        return self.filter(predicate)

    def make_one_shot_iterator(self) -> iterators.Iterator:
        """An iterator that makes one pass and needs no initializer."""
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        """An iterator that starts when its `initializer` is run."""
        return iterators.make_initializable_iterator(self, shared_name)


class VariantDataset(Dataset):
    """The dataset that a tensor holds."""

    _sources: Sequence[DatasetV2] = ()

    def __init__(self, dataset_variant: Tensor, structure: Spec) -> None:
        self._variant_tensor = dataset_variant
        self.element_spec = structure

    def _as_variant_tensor(self) -> Tensor:
        return self._variant_tensor

    def _inputs(self) -> Sequence[DatasetV2]:
        return list(self._sources)


class DatasetV1Adapter(VariantDataset):
    """Another dataset, under a class of its own."""

    def __init__(self, dataset: DatasetV2) -> None:
        super().__init__(dataset._variant_tensor, dataset.element_spec)
        self._sources = [dataset]


class DatasetSpec(TensorSpec):
    """Describes a component that is a dataset itself."""

    value_type = Dataset

    def __init__(self, element_spec: Spec, dataset_shape: ShapeLike = ()) -> None:
        super().__init__(dataset_shape, variant)
        self.element_spec = element_spec

    @classmethod
    def from_value(cls, value: Dataset) -> DatasetSpec:
        """The spec of a dataset."""
        return cls(value.element_spec)

    def _serialize(self) -> tuple[Spec, ShapeLike]:
        return self.element_spec, self.shape

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec})"

    def _with_shape(self, shape: ShapeLike) -> TensorSpec:
        if len(as_shape(shape)) > len(self.shape):
            raise TypeError("Datasets cannot be batched. Use flat_map to batch the elements of each.")
        return DatasetSpec(self.element_spec, shape)

    def _to_tensor(self, value: Dataset) -> Tensor:
        return value._variant_tensor

    def _from_tensor(self, tensor: Tensor) -> Dataset:
        return VariantDataset(tensor, self.element_spec)


def made_by(op_type: str, spec: Spec, *inputs: Operand, sources: Sequence[DatasetV2] = (), **attrs: Any) -> Dataset:
    """The dataset that a new op gives. It has the options of its `sources`."""
    declared = {key: value for key, value in structure.element_attrs(spec).items() if key in OP_DEFS[op_type].attrs}
    dataset = VariantDataset(make_op_with_functions(op_type, *inputs, **declared, **attrs).outputs[0], spec)
    dataset._sources = sources
    return dataset


def traced_predicate(predicate: Callable[..., Operand], spec: Spec, role: str) -> Traced:
    """A function that must give a scalar bool."""
    f = trace(predicate, spec, role)
    if type(f.output_spec) is not TensorSpec or not f.output_spec.is_compatible_with(TensorSpec([], dtypes.bool)):
        raise ValueError(f"The predicate has to give one tf.bool, of shape [], but gives {f.output_spec}.")
    return f


def traced_dataset(function: Callable[..., Any], spec: Spec, role: str) -> tuple[Traced, Spec]:
    """A function that must give a dataset, and the spec of that dataset's elements."""
    f = trace(function, spec, role)
    if not isinstance(f.output_spec, DatasetSpec):
        raise TypeError(f"The function given to {role}() returned {f.output_spec} instead of a Dataset.")
    return f, f.output_spec.element_spec


def traced_with_state(
    function: Callable[..., Any], state: Spec, element: Spec, role: str, new_state: Callable[[Spec], Spec]
) -> tuple[Traced, Spec]:
    """A function of a state and an element, and the spec that holds for every state that it may be given."""
    while True:
        f = trace(function, (state, element), role)
        wider = structure.widened(state, new_state(f.output_spec), "The new state must be {}, like the first, not {}.")
        if wider == state:
            return f, state
        state = wider


def _by_rows(value: Any) -> list[Tensor]:
    """The tensors for an element, with a variant for each row of a sparse or a ragged tensor."""

    def rows_of(leaf: Any) -> Tensor:
        if isinstance(leaf, SparseTensor):
            return apply_op("SerializeManySparse", *leaf._components(), out_type=variant)
        if hasattr(leaf, "nested_row_splits"):
            return apply_op("RaggedTensorToVariant", leaf.nested_row_splits, leaf.flat_values, batched_input=True)
        return leaf._variant_tensor if isinstance(leaf, DatasetV2) else leaf

    return [rows_of(leaf) for leaf in structure.flatten(value)]
