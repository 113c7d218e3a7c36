"""The base classes with which libraries wrap dataset ops of their own."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.datasets.dataset import DatasetV2


class DatasetSource(DatasetV2):
    """The base class of a dataset that has no input."""


class UnaryDataset(DatasetV2):
    """The base class of a transformation of one dataset."""

    def __init__(self, input_dataset: DatasetV2, variant_tensor: Tensor) -> None:
        super().__init__(variant_tensor)
        self._input_dataset = input_dataset

    def _inputs(self) -> Sequence[DatasetV2]:
        return [self._input_dataset]


class UnaryUnchangedStructureDataset(UnaryDataset):
    """The base class of a transformation whose elements have the spec of its input's."""

    def __init__(self, input_dataset: DatasetV2, variant_tensor: Tensor) -> None:
        super().__init__(input_dataset, variant_tensor)
        self.element_spec = input_dataset.element_spec
