"""Makes new Estimators and optimizers that do a little more than given ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gpugraph.addons.estimator.estimator import Estimator
from gpugraph.addons.estimator.export_outputs import PredictOutput
from gpugraph.addons.estimator.receivers import ReceiverFn
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.types import MetricOps, call_with_declared
from gpugraph.formats.errors import FilePath
from gpugraph.framework.operation import Operation
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.ops.math.clipping import clip_by_global_norm
from gpugraph.ops.sparse.structure import sparse_tensor_to_dense
from gpugraph.platform.inspection import fn_args
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    from gpugraph.addons.estimator.config import RunConfig

_METRIC_FN_PARAMETERS = ("features", "labels", "predictions", "config")


def _extended(estimator: Estimator, model_fn: Callable[..., EstimatorSpec]) -> Estimator:
    return Estimator(model_fn, config=estimator.config, warm_start_from=estimator._warm_start_settings)


def add_metrics(estimator: Estimator, metric_fn: Callable[..., MetricOps]) -> Estimator:
    """An Estimator that also evaluates the metrics of `metric_fn(features, labels, predictions, config)`.

    The function may leave out any of the parameters.
    """
    if unknown := sorted(set(fn_args(metric_fn)) - {*_METRIC_FN_PARAMETERS}):
        raise ValueError(f"metric_fn may take any of {_METRIC_FN_PARAMETERS}, but not {unknown}.")

    def model_fn(features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        spec = estimator.model_fn(features, labels, mode, config)
        if mode != ModeKeys.EVAL:
            return spec
        more = call_with_declared(
            metric_fn, features=features, labels=labels, predictions=spec.predictions, config=config
        )
        return spec._replace(eval_metric_ops={**spec.eval_metric_ops, **more})

    return _extended(estimator, model_fn)


def forward_features(
    estimator: Estimator,
    keys: str | Sequence[str] | None = None,
    sparse_default_values: Mapping[str, Operand] | None = None,
) -> Estimator:
    """An Estimator whose predictions include some features, by default all. A sparse one needs a default value."""
    names = [keys] if isinstance(keys, str) else keys
    defaults = sparse_default_values or {}

    def forwarded(features: Mapping[str, Any], key: str) -> Tensor:
        if key not in features:
            raise ValueError(f"There is no feature {key!r} to forward, only {sorted(features)}.")
        if not isinstance(features[key], SparseTensor):
            return features[key]
        if key not in defaults:
            raise ValueError(f"The feature {key!r} is sparse, so sparse_default_values needs a value for it.")
        return sparse_tensor_to_dense(features[key], defaults[key])

    def model_fn(features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        spec = estimator.model_fn(features, labels, mode, config)
        if mode != ModeKeys.PREDICT:
            return spec
        if not isinstance(spec.predictions, Mapping):
            raise ValueError("Features can only be forwarded to predictions that are a dict.")
        more = {key: forwarded(features, key) for key in (features if names is None else names)}
        if taken := sorted(more.keys() & spec.predictions.keys()):
            raise ValueError(f"The features {taken} cannot be forwarded: there are predictions with those keys.")
        outputs = {
            key: PredictOutput(output.outputs | more) if isinstance(output, PredictOutput) else output
            for key, output in spec.export_outputs.items()
        }
        return spec._replace(predictions={**spec.predictions, **more}, export_outputs=outputs)

    return _extended(estimator, model_fn)


class _ClippingOptimizer(OptimizerWrapper):
    def __init__(self, optimizer: Optimizer, clip_norm: Operand) -> None:
        super().__init__(optimizer, False, f"ClipByNorm{optimizer.get_name()}")
        self._clip_norm = clip_norm

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
    ) -> Operation:
        gradients, variables = zip(*grads_and_vars, strict=True)
        clipped, _ = clip_by_global_norm(gradients, self._clip_norm)
        return self._opt.apply_gradients(zip(clipped, variables, strict=True), global_step, name)


def clip_gradients_by_norm(optimizer: Optimizer, clip_norm: Operand) -> Optimizer:
    """An optimizer that first scales the gradients down to a global norm of at most `clip_norm`."""
    return _ClippingOptimizer(optimizer, clip_norm)


def export_saved_model_for_mode(
    estimator: Estimator,
    export_dir_base: FilePath,
    input_receiver_fn: ReceiverFn,
    assets_extra: Mapping[str, FilePath] | None = None,
    as_text: bool = False,
    checkpoint_path: FilePath | None = None,
    mode: str = ModeKeys.PREDICT,
) -> bytes:
    """`Estimator.export_saved_model`, for any one mode."""
    return estimator.export_saved_model(
        export_dir_base, input_receiver_fn, assets_extra, as_text, checkpoint_path, mode
    )


def export_all_saved_models(
    estimator: Estimator,
    export_dir_base: FilePath,
    input_receiver_fn_map: Mapping[str, ReceiverFn],
    assets_extra: Mapping[str, FilePath] | None = None,
    as_text: bool = False,
    checkpoint_path: FilePath | None = None,
) -> bytes:
    """`Estimator.experimental_export_all_saved_models`, as a function."""
    return estimator.experimental_export_all_saved_models(
        export_dir_base, input_receiver_fn_map, assets_extra, as_text, checkpoint_path
    )
