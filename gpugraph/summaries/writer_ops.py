"""The ops that write event files from within a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpugraph.devices import Attr, Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.formats import protos
from gpugraph.framework import dtypes, errors
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.summaries import encoding
from gpugraph.summaries.events import FileWriter


class SummaryFile:
    """What a writer's handle stands for. It is open from CreateSummaryFileWriter to CloseSummaryWriter."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._file: FileWriter | None = None

    def open(self, logdir: str, suffix: str) -> None:
        """Start a file, unless there is one."""
        self._file = self._file or FileWriter(logdir, filename_suffix=suffix)

    @property
    def file(self) -> FileWriter:
        if self._file is None:
            problem = f"The summary writer '{self._name}' does not exist. Run tf.contrib.summary.initialize() first."
            raise errors.NotFoundError(None, None, problem)
        return self._file

    def close(self) -> None:
        """End the file."""
        if self._file is not None:
            self._file.close()
            self._file = None


@host_kernel("SummaryWriter", needs=(Need.RESOURCES, Need.NODE))
def _handle(xp: Namespace, *, resources: Resources, node: str, shared_name: str, container: str) -> np.ndarray:
    name = shared_name or node
    return np.array(resources.find_or_make(SummaryFile, lambda: SummaryFile(name), name, container), object)


@host_kernel("CreateSummaryFileWriter")
def _create(
    xp: Namespace, writer: np.ndarray, logdir: np.ndarray, queue: np.ndarray, millis: np.ndarray, suffix: np.ndarray
) -> None:
    """Each event is written at once, which meets any limit on the queue or the delay."""
    resolved(writer, SummaryFile).open(os.fsdecode(logdir.item()), os.fsdecode(suffix.item()))


@host_kernel("FlushSummaryWriter")
def _flush(xp: Namespace, writer: np.ndarray) -> None:
    resolved(writer, SummaryFile).file.flush()


@host_kernel("CloseSummaryWriter")
def _close(xp: Namespace, writer: np.ndarray) -> None:
    resolved(writer, SummaryFile).close()


@host_kernel("WriteGraphSummary")
def _write_graph(xp: Namespace, writer: np.ndarray, step: np.ndarray, tensor: np.ndarray) -> None:
    resolved(writer, SummaryFile).file.add_graph(encoding.parsed(protos.GraphDef, tensor.item()), step.item())


@host_kernel("ImportEvent")
def _import_event(xp: Namespace, writer: np.ndarray, event: np.ndarray) -> None:
    resolved(writer, SummaryFile).file.add_event(encoding.parsed(protos.Event, event.item()))


def _define(op_type: str, inputs: str = "", attrs: dict[str, object] | None = None) -> None:
    define(op_type, f"writer: resource, {inputs}", "", attrs, grad=NOT_DIFFERENTIABLE, stateful=True)


def _define_writing(
    op_type: str, inputs: str, attrs: dict[str, object], encode: Callable[..., Iterable[protos.Summary.Value]]
) -> None:
    @host_kernel(op_type)
    def write(xp: Namespace, writer: np.ndarray, step: np.ndarray, *arrays: np.ndarray, **given: Attr) -> None:
        values = encode(*arrays, **{name: given[name] for name in attrs.keys() - {"T"}})
        resolved(writer, SummaryFile).file.add_summary(protos.Summary(value=values), step.item())

    _define(op_type, f"step: int64, {inputs}", attrs)


def _image_values(tag: np.ndarray, tensor: np.ndarray, bad_color: np.ndarray, **options: Any) -> Any:
    return encoding.image_values(tag, tensor, bad_color=bad_color, **options)


define("SummaryWriter", "", "writer: resource", {"shared_name": "", "container": ""}, shape=scalar_shape, stateful=True)
_define("CreateSummaryFileWriter", "logdir: string, max_queue: int32, flush_millis: int32, filename_suffix: string")
_define("FlushSummaryWriter")
_define("CloseSummaryWriter")
_define("WriteGraphSummary", "step: int64, tensor: string")
_define("ImportEvent", "event: string")
_define_writing("WriteRawProtoSummary", "tensor: string", {}, encoding.merged_values)
_define_writing("WriteScalarSummary", "tag: string, value: T", {"T": dtypes.REALS}, encoding.scalar_values)
_define_writing(
    "WriteHistogramSummary",
    "tag: string, values: T",
    {"T": one_of(dtypes.REALS, dtypes.float32)},
    encoding.histogram_values,
)
_define_writing(
    "WriteImageSummary",
    "tag: string, tensor: T, bad_color: uint8",
    {"max_images": 3, "T": one_of({dtypes.uint8, dtypes.float16, dtypes.float32}, dtypes.float32)},
    _image_values,
)
_define_writing(
    "WriteAudioSummary", "tag: string, tensor: float32, sample_rate: float32", {"max_outputs": 3}, encoding.audio_values
)
_define_writing(
    "WriteSummary",
    "tensor: T, tag: string, summary_metadata: string",
    {"T": dtypes.ANY},
    lambda tensor, tag, metadata: encoding.tensor_values(tag, tensor, metadata),
)
