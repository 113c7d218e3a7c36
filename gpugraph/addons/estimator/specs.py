"""What a model function returns, and the modes that it is called in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from gpugraph.addons.estimator.export_outputs import ExportOutput, with_default_output
from gpugraph.addons.estimator.types import Hooks, MetricOps, checked_hooks
from gpugraph.framework import nest
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import TensorLike
from gpugraph.ops.array.shapes import reshape
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.types import Update


class ModeKeys:
    """The names of training, evaluation and prediction."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"


_REQUIRED = {ModeKeys.TRAIN: ("loss", "train_op"), ModeKeys.EVAL: ("loss",), ModeKeys.PREDICT: ("predictions",)}


class _Fields(NamedTuple):
    mode: str
    predictions: Any
    loss: Any
    train_op: Any
    eval_metric_ops: MetricOps
    export_outputs: dict[str, ExportOutput] | None
    training_chief_hooks: tuple[SessionRunHook, ...]
    training_hooks: tuple[SessionRunHook, ...]
    scaffold: Scaffold
    evaluation_hooks: tuple[SessionRunHook, ...]
    prediction_hooks: tuple[SessionRunHook, ...]


class EstimatorSpec(_Fields):
    """A model in one mode. Training needs `loss` and `train_op`, evaluation `loss`, and prediction `predictions`."""

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: TensorLike | None = None,
        train_op: Update | None = None,
        eval_metric_ops: MetricOps | None = None,
        export_outputs: Mapping[str, ExportOutput] | None = None,
        training_chief_hooks: Hooks = None,
        training_hooks: Hooks = None,
        scaffold: Scaffold | None = None,
        evaluation_hooks: Hooks = None,
        prediction_hooks: Hooks = None,
    ) -> Self:
        given = {"predictions": predictions, "loss": loss, "train_op": train_op}
        if missing := [name for name in _REQUIRED.get(mode, ()) if given[name] is None]:
            raise ValueError(f"An EstimatorSpec for the mode {mode!r} needs {' and '.join(missing)}.")
        if isinstance(eval_metric_ops, Mapping):
            eval_metric_ops = {key: _as_pair(metric) for key, metric in eval_metric_ops.items()}
        for label, node in _nodes(given, eval_metric_ops):
            _check_node(label, node)
        if not (scaffold is None or isinstance(scaffold, Scaffold)):
            raise TypeError(f"scaffold must be a tf.train.Scaffold, not {scaffold!r}.")
        outputs = with_default_output(export_outputs, predictions) if mode == ModeKeys.PREDICT else export_outputs
        return super().__new__(
            cls,
            mode,
            {} if predictions is None else predictions,
            None if loss is None else _scalar(loss),
            train_op,
            eval_metric_ops or {},
            None if outputs is None else dict(outputs),
            checked_hooks(training_chief_hooks),
            checked_hooks(training_hooks),
            scaffold or Scaffold(),
            checked_hooks(evaluation_hooks),
            checked_hooks(prediction_hooks),
        )

    def _replace(self, **changes: Any) -> Self:
        if changes.get("mode", self.mode) != self.mode:
            raise ValueError(f"This EstimatorSpec was built for the mode {self.mode!r}, which cannot be replaced.")
        return type(self)(**self._asdict() | changes)


def _as_pair(metric: Any) -> Any:
    """The value and update of one of Keras's metrics. Anything else stays as it is."""
    return metric._as_metric_ops() if hasattr(metric, "_as_metric_ops") else metric


def _nodes(fields: Mapping[str, object], metrics: MetricOps | None) -> Iterator[tuple[str, object]]:
    """All that should be a tensor or an op, each with a label for errors."""
    for name, value in fields.items():
        if name == "predictions" and isinstance(value, Mapping):
            yield from ((f"predictions[{key!r}]", each) for key, each in value.items())
        elif value is not None:
            yield name, value
    if not (metrics is None or isinstance(metrics, Mapping)):
        raise TypeError(f"eval_metric_ops must be a dict, not {metrics!r}.")
    for key, pair in (metrics or {}).items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise TypeError(f"eval_metric_ops[{key!r}] must be a tuple of a value and its update op, not {pair!r}.")
        yield from ((f"eval_metric_ops[{key!r}]", each) for each in nest.flatten(pair))


def _check_node(label: str, node: object) -> None:
    if not isinstance(node, TensorLike | SparseTensor | Operation):
        raise TypeError(f"{label} must be a tensor or an op, not {node!r}.")
    if node.graph is not get_default_graph():
        raise ValueError(
            f"{label} belongs to another graph. An Estimator builds a new graph for each call, "
            "so every tensor has to be made inside input_fn or model_fn."
        )


def _scalar(loss: TensorLike) -> TensorLike:
    if not isinstance(loss, TensorLike):
        raise TypeError(f"loss must be a tensor, not {loss!r}.")
    if loss.shape.num_elements() not in (None, 1):
        raise ValueError(f"loss must be one number, but its shape is {loss.shape}.")
    return loss if loss.shape.is_compatible_with([]) else reshape(loss, [])
