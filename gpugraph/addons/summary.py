"""`tf.contrib.summary`: summaries that the run itself writes to the default writer, when they are to be recorded."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor, is_tensor
from gpugraph.framework.defaults import SessionLike, get_default_session
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, control_dependencies, device, get_collection
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.core import identity, no_op, placeholder
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, logical_and
from gpugraph.summaries.events import as_graph_def
from gpugraph.summaries.ops import summary_scope
from gpugraph.training.global_step import get_or_create_global_step

_INITIALIZERS = "_SUMMARY_WRITER_V2"
_SUMMARIES = "_SUMMARY_V2"

_default_writer = ContextVar["SummaryWriter | None"]("default_writer", default=None)
_condition = ContextVar["Operand | Callable[[], Operand]"]("recording_condition", default=False)


@contextmanager
def _set(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class SummaryWriter:
    """A writer of events. This base writes nothing."""

    _resource: Tensor | None = None

    def set_as_default(self) -> None:
        """Make it the writer of the summaries that this thread builds from now on."""
        _default_writer.set(self)

    @contextmanager
    def as_default(self) -> Iterator[SummaryWriter]:
        """Make it the writer of the summaries that the block builds."""
        with _set(_default_writer, self):
            yield self
            self.flush()  # TF adds this node, and the node count decides later seeds

    def init(self) -> Operation:
        """An op that opens the file."""
        return no_op()

    def flush(self) -> Operation:
        """An op that waits until the events are in the file."""
        return flush(self)

    def close(self) -> Operation:
        """An op that closes the file."""
        return no_op() if self._resource is None else apply_op("CloseSummaryWriter", self._resource)


class _FileWriter(SummaryWriter):
    def __init__(self, name: str, logdir: Operand, *options: Operand) -> None:
        with device("/cpu:0"):
            self._settings = logdir, *map(convert_to_tensor, options)
            self._resource = make_tensor("SummaryWriter", shared_name=name)
            add_to_collection(_INITIALIZERS, self.init())

    def init(self) -> Operation:
        return apply_op("CreateSummaryFileWriter", self._resource, *self._settings)


def create_file_writer(
    logdir: FilePath | None,
    max_queue: Operand | None = None,
    flush_millis: Operand | None = None,
    filename_suffix: Operand | None = None,
    name: str | None = None,
) -> SummaryWriter:
    """A writer to a new event file in `logdir`; with None, one that writes nothing."""
    if logdir is None:
        return SummaryWriter()
    path = os.fsdecode(logdir)
    given: Iterator[tuple[Any, Any]] = zip(
        (max_queue, flush_millis, filename_suffix), (10, 120_000, ".v2"), strict=True
    )
    return _FileWriter(name or f"logdir:{path}", path, *(default if each is None else each for each, default in given))


def create_summary_file_writer(*args: Any, **kwargs: Any) -> SummaryWriter:
    """The older name of `create_file_writer`."""
    return create_file_writer(*args, **kwargs)


def eval_dir(model_dir: FilePath, name: str | None = None) -> str:
    """The usual directory for the summaries of an evaluation."""
    return os.path.join(os.fsdecode(model_dir), f"eval_{name}" if name else "eval")


def always_record_summaries() -> AbstractContextManager[None]:
    """The summaries that the block builds are written whenever they run."""
    return _set(_condition, True)


def never_record_summaries() -> AbstractContextManager[None]:
    """The summaries that the block builds are never written. This is the default."""
    return _set(_condition, False)


def record_summaries_every_n_global_steps(
    n: Operand, global_step: Operand | None = None
) -> AbstractContextManager[None]:
    """The summaries that the block builds are written when the step is a multiple of `n`."""
    step = get_or_create_global_step() if global_step is None else global_step
    return _set(_condition, lambda: equal(convert_to_tensor(step) % n, 0))


def should_record_summaries() -> Tensor:
    """Whether a summary that is built here is to be written."""
    writer = _default_writer.get()
    if writer is None or writer._resource is None:
        return constant(False)
    condition = _condition.get()
    return logical_and(True, condition() if callable(condition) else condition)


def all_summary_ops() -> list[Tensor]:
    """The summaries to run."""
    return get_collection(_SUMMARIES)


def summary_writer_initializer_op() -> list[Operation]:
    """The ops that open all the writers."""
    return get_collection(_INITIALIZERS)


def initialize(graph: Graph | protos.GraphDef | None = None, session: SessionLike | None = None) -> None:
    """Open the writers in a Session, and write `graph` to the default one."""
    if _default_writer.get() is None:
        raise RuntimeError("There is no default summary writer. Call this within `writer.as_default()`.")
    session = session or get_default_session()
    if session is None:
        raise ValueError("There is no default session to initialize the writer in. Pass `session`.")
    session.run(summary_writer_initializer_op())
    if graph is not None:
        content = placeholder(dtypes.string)
        session.run(write_graph(content, 0), {content: as_graph_def(graph, None).SerializeToString()})


def _on_default_writer(op_type: str, *inputs: Operand, name: str | None) -> Operation:
    writer = _default_writer.get()
    if writer is None or writer._resource is None:
        return no_op()
    with device("/cpu:0"):
        return apply_op(op_type, writer._resource, *inputs, name=name)


def _step(step: Operand | None) -> Operand:
    if step is None:
        return get_or_create_global_step()
    return cast(step, dtypes.int64) if is_tensor(step) else convert_to_tensor(step, dtypes.int64)


def write_graph(
    param: Operand | Graph | protos.GraphDef, step: Operand | None = None, name: str | None = None
) -> Operation:
    """An op that writes a Graph, a GraphDef, or a tensor with its bytes."""
    content = as_graph_def(param, None).SerializeToString() if isinstance(param, Graph | protos.GraphDef) else param
    return _on_default_writer("WriteGraphSummary", _step(step), content, name=name)


def import_event(tensor: Operand, name: str | None = None) -> Operation:
    """An op that writes a serialized Event as it is."""
    return _on_default_writer("ImportEvent", tensor, name=name)


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> Operation:
    """An op that waits until the events of a writer, or of the default one, are in the file."""
    with _set(_default_writer, writer or _default_writer.get()):
        return _on_default_writer("FlushSummaryWriter", name=name)


def _recorded(
    op_type: str,
    name: str,
    family: str | None,
    step: Operand | None,
    inputs: Callable[[str], tuple[Operand, ...]],
    **attrs: Any,
) -> Tensor | Operation:
    """A summary, which gives whether it was written. `inputs` takes the tag."""
    writer = _default_writer.get()
    if writer is None or writer._resource is None:
        return no_op()
    resource = writer._resource

    def record() -> Tensor:
        with summary_scope(name, family, resource) as (tag, scope):
            written = apply_op(op_type, resource, _step(step), *inputs(tag), name=scope, **attrs)
            with control_dependencies([written]):
                return constant(True)

    with device("/cpu:0"):
        result = smart_cond(should_record_summaries(), record, lambda: constant(False), name="")
    add_to_collection(_SUMMARIES, result)
    return result


def scalar(name: str, tensor: Operand, family: str | None = None, step: Operand | None = None) -> Tensor | Operation:
    """A point on a curve, at `step` or else at the global step."""
    return _recorded("WriteScalarSummary", name, family, step, lambda tag: (tag, identity(tensor)))


def histogram(name: str, tensor: Operand, family: str | None = None, step: Operand | None = None) -> Tensor | Operation:
    """The distribution of some values."""
    return _recorded("WriteHistogramSummary", name, family, step, lambda tag: (tag, identity(tensor)))


def image(
    name: str,
    tensor: Operand,
    bad_color: Operand | None = None,
    max_images: int = 3,
    family: str | None = None,
    step: Operand | None = None,
) -> Tensor | Operation:
    """The first images of a batch. Pixels that are not finite get `bad_color`, by default red."""
    colour = np.array([255, 0, 0, 255], np.uint8) if bad_color is None else bad_color
    return _recorded(
        "WriteImageSummary", name, family, step, lambda tag: (tag, identity(tensor), colour), max_images=max_images
    )


def audio(
    name: str,
    tensor: Operand,
    sample_rate: Operand,
    max_outputs: int,
    family: str | None = None,
    step: Operand | None = None,
) -> Tensor | Operation:
    """The first sounds of a batch."""
    return _recorded(
        "WriteAudioSummary",
        name,
        family,
        step,
        lambda tag: (tag, identity(tensor), sample_rate),
        max_outputs=max_outputs,
    )


def generic(
    name: str, tensor: Operand, metadata: Any = None, family: str | None = None, step: Operand | None = None
) -> Tensor | Operation:
    """A whole tensor. `metadata` is a SummaryMetadata or its bytes."""
    content = metadata.SerializeToString() if hasattr(metadata, "SerializeToString") else metadata

    def inputs(tag: str) -> tuple[Operand, ...]:
        described = convert_to_tensor("" if content is None else content)
        return identity(tensor), tag, described

    return _recorded("WriteSummary", name, family, step, inputs)
