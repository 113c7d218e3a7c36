"""TPUEstimator and its companions, for programs that can also run with `use_tpu=False`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from gpugraph.addons.estimator import config as plain
from gpugraph.addons.estimator.calls import call_model_fn
from gpugraph.addons.estimator.config import Setting
from gpugraph.addons.estimator.estimator import Estimator, WarmStartSettings
from gpugraph.addons.estimator.export_outputs import ExportOutput
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.types import Hooks, InputFn, ModelFn, Params, check_positive
from gpugraph.addons.hparams import HParams
from gpugraph.addons.summary import summary_writer_initializer_op
from gpugraph.formats.errors import FilePath
from gpugraph.framework import dtypes
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.ops.array.core import identity
from gpugraph.ops.math.casts import cast
from gpugraph.platform.inspection import fn_args
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.saving_hooks import StepCounterHook, record_rate
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import SessionRunArgs, SessionRunContext, SessionRunHook
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.optimizers.wrapping import OptimizerWrapper
from gpugraph.training.types import Update
from gpugraph.variables.scope import VariableScope, get_variable_scope, variable_scope
from gpugraph.variables.variable import Variable

# A function, and its arguments as a list or a dict.
Deferred: TypeAlias = tuple[Callable[..., Any], Sequence[Tensor] | Mapping[str, Tensor]]

_NO_TPU = "gpugraph runs on CPUs and GPUs, and cannot use a TPU."


class InputPipelineConfig:
    """The ways to feed a TPU. Without one, they are all the same."""

    PER_SHARD_V1 = 1
    PER_HOST_V1 = 2
    PER_HOST_V2 = 3
    BROADCAST = 4
    SLICED = 5


class TPUConfig(NamedTuple):
    """How a TPU would be used. As in TensorFlow, it has no effect with `use_tpu=False`."""

    iterations_per_loop: int | str = 2
    num_shards: int | None = None
    num_cores_per_replica: int | None = None
    per_host_input_for_training: bool | int = True
    tpu_job_name: str | None = None
    initial_infeed_sleep_secs: float | None = None
    input_partition_dims: Sequence[Sequence[int] | Mapping[str, Sequence[int]] | None] | None = None
    eval_training_input_configuration: int = InputPipelineConfig.PER_HOST_V1
    experimental_host_call_every_n_steps: int = 1


class RunConfig(plain.RunConfig):
    """A RunConfig with a TPUConfig. The other keywords are those of `tf.estimator.RunConfig`."""

    tpu_config = Setting[TPUConfig]()
    cluster = Setting[None]()

    def __init__(
        self,
        tpu_config: TPUConfig | None = None,
        evaluation_master: str | None = None,
        master: str | None = None,
        cluster: None = None,
        **kwargs: Any,
    ) -> None:
        if cluster is not None:
            raise NotImplementedError(f"{_NO_TPU} Pass cluster=None.")
        super().__init__(**kwargs)
        master = self.master if master is None else master
        masters = {"master": master, "evaluation_master": master if evaluation_master is None else evaluation_master}
        self._store({"tpu_config": tpu_config or TPUConfig(), "cluster": None, **masters})

    def replace(self, **kwargs: Any) -> Self:
        tpu_config = kwargs.pop("tpu_config", self.tpu_config)
        replaced = super().replace(**kwargs)
        replaced._store({"tpu_config": tpu_config})
        return replaced


class TPUEstimatorSpec(NamedTuple):
    """An EstimatorSpec whose metrics, Scaffold and `host_call` (ops to run with each step) are built by functions."""

    mode: str
    predictions: Any = None
    loss: TensorLike | None = None
    train_op: Update | None = None
    eval_metrics: Deferred | None = None
    export_outputs: Mapping[str, ExportOutput] | None = None
    scaffold_fn: Callable[[], Scaffold] | None = None
    host_call: Deferred | None = None
    training_hooks: Hooks = None
    evaluation_hooks: Hooks = None
    prediction_hooks: Hooks = None

    def as_estimator_spec(self) -> EstimatorSpec:
        """Call the functions, and return the equivalent EstimatorSpec."""
        metrics = _called("eval_metrics", self.eval_metrics)
        host_call = [] if self.host_call is None else [_HostCallHook(_called("host_call", self.host_call))]
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            metrics,
            self.export_outputs,
            scaffold=self.scaffold_fn() if self.scaffold_fn else None,
            training_hooks=[*(self.training_hooks or ()), *host_call],
            evaluation_hooks=[*(self.evaluation_hooks or ()), *host_call],
            prediction_hooks=[*(self.prediction_hooks or ()), *host_call],
        )


def _called(name: str, deferred: Deferred | None) -> Any:
    match deferred:
        case None:
            return None
        case [function, Mapping() as keywords] if callable(function):
            return function(**keywords)
        case [function, [*arguments]] if callable(function):
            return function(*arguments)
    raise ValueError(f"{name} must be a pair of a function and a list or a dict of its arguments, not {deferred!r}.")


class _HostCallHook(SessionRunHook):
    def __init__(self, fetches: Any) -> None:
        self._fetches = fetches

    def begin(self) -> None:
        self._open_writers = summary_writer_initializer_op()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        session.run(self._open_writers)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._fetches)


class _ExampleCounterHook(StepCounterHook):
    def __init__(self, batch_size: int, every_n_steps: int, output_dir: str | None) -> None:
        super().__init__(every_n_steps, output_dir=output_dir)
        self._batch_size = batch_size

    def _record(self, steps_per_sec: float, step: int) -> None:
        super()._record(steps_per_sec, step)
        record_rate(self._summary_writer, "examples/sec", steps_per_sec * self._batch_size, step)


class TPUEstimator(Estimator):
    """An Estimator that gives each mode's batch size to `input_fn` and `model_fn`, as `params["batch_size"]`.

    It needs `use_tpu=False`, and its exports hold only the graph for CPUs and GPUs.
    """

    def __init__(
        self,
        model_fn: ModelFn = None,  # type: ignore[assignment]  # None is refused
        model_dir: FilePath | None = None,
        config: RunConfig | None = None,
        params: Params | None = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Sequence[int | Mapping[str, int]] | None = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: FilePath | WarmStartSettings | None = None,
        embedding_config_spec: None = None,
        export_saved_model_api_version: int = 1,
    ) -> None:
        if use_tpu or embedding_config_spec is not None or not export_to_cpu:
            raise NotImplementedError(
                f"{_NO_TPU} Pass use_tpu=False, and leave the other TPU options at their defaults."
            )
        if not isinstance(config, RunConfig):
            raise ValueError(f"A TPUEstimator's config must be a tf.estimator.tpu.RunConfig, not {config!r}.")
        if reserved := [key for key in ("batch_size", "context") if params is not None and key in params]:
            raise ValueError(f"params must not have {reserved}, which the TPUEstimator sets. Use train_batch_size.")
        sizes = {ModeKeys.TRAIN: train_batch_size, ModeKeys.EVAL: eval_batch_size, ModeKeys.PREDICT: predict_batch_size}
        for mode, size in sizes.items():
            check_positive(f"The batch size of the mode {mode!r}", size)
        self._batch_sizes = sizes
        self._log_every_n_steps = config.log_step_count_steps
        # It logs the speed by itself, and not the loss.
        super().__init__(model_fn, model_dir, config.replace(log_step_count_steps=None), params, warm_start_from)

    def _create_global_step(self, graph: Graph) -> TensorLike:
        with variable_scope(get_variable_scope(), use_resource=True, auxiliary_name_scope=False):
            return super()._create_global_step(graph)

    def _params_for(self, mode: str) -> Params:
        size = self._batch_sizes.get(mode)
        return self.params if size is None else _with_entry(self.params, "batch_size", size)

    def _call_input_fn(self, input_fn: InputFn, mode: str) -> Any:
        if "params" not in fn_args(input_fn):
            raise ValueError('The input_fn of a TPUEstimator needs the parameter `params`, for params["batch_size"].')
        return super()._call_input_fn(input_fn, mode)

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: plain.RunConfig) -> EstimatorSpec:
        return self._spec(features, labels, mode, self._params_for(mode), config)

    def _call_model_fn_for_export(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        return self._spec(features, labels, mode, self.params, self.config)  # the caller chooses the batch size

    def _spec(self, features: Any, labels: Any, mode: str, params: Params, config: plain.RunConfig) -> EstimatorSpec:
        spec = call_model_fn(self._model_fn, features, labels, mode, _with_entry(params, "use_tpu", False), config)
        if not isinstance(spec, TPUEstimatorSpec | EstimatorSpec):
            raise ValueError(f"model_fn must return a TPUEstimatorSpec or an EstimatorSpec, but it returned {spec!r}.")
        return spec.as_estimator_spec() if isinstance(spec, TPUEstimatorSpec) else spec

    def _build_training(self, input_fn: InputFn, hooks: list[SessionRunHook]) -> EstimatorSpec:
        size = self._batch_sizes[ModeKeys.TRAIN]
        if steps := self._log_every_n_steps:
            directory = self._model_dir if self._config.save_summary_steps else None
            hooks.append(
                _ExampleCounterHook(size, steps, directory) if size else StepCounterHook(steps, None, directory)
            )
        return super()._build_training(input_fn, hooks)


def _with_entry(params: Params, key: str, value: object) -> Params:
    if not isinstance(params, HParams):
        params[key] = value
    elif key in params:
        params.set_hparam(key, value)
    else:
        params.add_hparam(key, value)
    return params


class CrossShardOptimizer(OptimizerWrapper):
    """Would combine the gradients of a TPU's shards. Without a TPU there is one shard, so it acts as `opt` does."""

    def __init__(
        self,
        opt: Optimizer,
        reduction: str = Reduction.MEAN,
        name: str = "CrossShardOptimizer",
        group_assignment: Sequence[Sequence[int]] | None = None,
    ) -> None:
        if reduction not in (Reduction.SUM, Reduction.MEAN):
            raise ValueError(f"reduction must be Reduction.SUM or Reduction.MEAN, not {reduction!r}.")
        super().__init__(opt, False, name)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Operand | None, Variable]],
        global_step: TensorLike | None = None,
        name: str | None = None,
    ) -> Operation:
        return self._opt.apply_gradients(grads_and_vars, global_step, name)


def cross_replica_sum(x: Operand, group_assignment: Operand | None = None, name: str | None = None) -> Tensor:
    """The sum of `x` over a TPU's shards. Without a TPU there is one, so this is `x`."""
    return identity(x, name or "CrossReplicaSum")


@contextlib.contextmanager
def bfloat16_scope() -> Iterator[VariableScope]:
    """A variable scope in which a bfloat16 variable is stored as float32, and cast when it is used."""

    def stored_as_float32(getter: Callable[..., TensorLike], *args: Any, **options: Any) -> TensorLike:
        if options["dtype"] != dtypes.bfloat16:
            return getter(*args, **options)
        return cast(getter(*args, **options | {"dtype": dtypes.float32}), dtypes.bfloat16)

    with variable_scope("", custom_getter=stored_as_float32) as scope:
        yield scope
