"""`tf.data.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.inputs.datasets.definitions import AUTOTUNE as AUTOTUNE
from gpugraph.inputs.datasets.experimental import (
    Counter as Counter, bucket_by_sequence_length as bucket_by_sequence_length, enumerate_dataset as enumerate_dataset,
    group_by_window as group_by_window, ignore_errors as ignore_errors, map_and_batch as map_and_batch,
    parallel_interleave as parallel_interleave, parse_example_dataset as parse_example_dataset,
    prefetch_to_device as prefetch_to_device, scan as scan, shuffle_and_repeat as shuffle_and_repeat,
    take_while as take_while, unbatch as unbatch,
)
from gpugraph.inputs.datasets.files import CsvDataset as CsvDataset

if _typing.TYPE_CHECKING:
    pass

_namespaces.complete(__name__)
