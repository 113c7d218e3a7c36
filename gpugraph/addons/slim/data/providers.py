"""A data set's description, and the provider that gives its examples as tensors by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpugraph.addons.slim.data.reading import Sources, parallel_read
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.queues.readers import ReaderBase


class DataDecoder(ABC):
    """Turns a record into named items, such as an image and its label."""

    @abstractmethod
    def decode(self, data: Tensor, items: Sequence[str]) -> list[Any]:
        """The tensors of some of a record's items."""

    @abstractmethod
    def list_items(self) -> list[str]:
        """The names that `decode` knows."""


class Dataset:
    """Where a data set's records are, and how they are read and decoded. Other keywords become attributes."""

    def __init__(
        self,
        data_sources: Sources,
        reader: Callable[..., ReaderBase],
        decoder: DataDecoder,
        num_samples: int,
        items_to_descriptions: Mapping[str, str] | None,
        **kwargs: Any,
    ) -> None:
        self.data_sources = data_sources
        self.reader = reader
        self.decoder = decoder
        self.num_samples = num_samples
        self.items_to_descriptions = items_to_descriptions
        vars(self).update(kwargs)


class DataProvider:
    """The tensors of the next example, by name."""

    def __init__(self, items_to_tensors: Mapping[str, Any], num_samples: int) -> None:
        self._items_to_tensors = items_to_tensors
        self._num_samples = num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        """The tensors of some items."""
        if not isinstance(items, list | tuple):
            raise ValueError(f"items must be a list or tuple, not {items!r}.")
        if unknown := [item for item in items if item not in self._items_to_tensors]:
            raise ValueError(f"Unknown items {unknown}. The items are {self.list_items()}.")
        return [self._items_to_tensors[item] for item in items]

    def list_items(self) -> list[str]:
        """The names that `get` knows."""
        return list(self._items_to_tensors)

    def num_samples(self) -> int:
        """How many examples the data set holds."""
        return self._num_samples


class DatasetDataProvider(DataProvider):
    """Reads and decodes a `Dataset` through queues. The item `record_key` tells where a record came from."""

    def __init__(
        self,
        dataset: Dataset,
        num_readers: int = 1,
        reader_kwargs: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        items = list(dataset.decoder.list_items())
        if record_key in items:
            raise ValueError(f"The decoder has an item {record_key!r} already: choose another record_key.")
        key, record = parallel_read(
            dataset.data_sources,
            dataset.reader,
            num_epochs=num_epochs,
            num_readers=num_readers,
            reader_kwargs=reader_kwargs,
            shuffle=shuffle,
            capacity=common_queue_capacity,
            min_after_dequeue=common_queue_min,
            seed=seed,
            scope=scope,
        )
        tensors = dict(zip(items, dataset.decoder.decode(record, items), strict=True))
        super().__init__(tensors | {record_key: key}, dataset.num_samples)
