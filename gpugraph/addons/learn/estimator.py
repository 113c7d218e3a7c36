"""The Estimator of `contrib.learn`, which came before `tf.estimator`'s and here runs on it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from gpugraph.addons.estimator import config as core_config
from gpugraph.addons.estimator import estimator as core
from gpugraph.addons.estimator.calls import examples_of
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.types import Arrays, Batch, Data, EvalResult, Hooks, InputFn, MetricOps, ModelFn, Params
from gpugraph.addons.learn import serving
from gpugraph.addons.learn.monitors import Monitors, replace_monitors_with_hooks
from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import dtypes, nest
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import placeholder
from gpugraph.platform.inspection import fn_args
from gpugraph.training.global_step import global_step_read
from gpugraph.training.monitored.hooks import FeedFnHook
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.types import Update

_SHUFFLE_SEED = 42  # TensorFlow's, whatever the RunConfig says


class NotFittedError(ValueError, AttributeError):
    """An Estimator was asked to evaluate or predict before it had a checkpoint."""


class RunConfig(core_config.RunConfig):
    """`tf.estimator.RunConfig`, with some options of the Session as parameters. `session_config` overrides those."""

    def __init__(
        self,
        master: str | None = None,
        num_cores: int = 0,
        log_device_placement: bool = False,
        gpu_memory_fraction: float = 1,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_secs: float | None = 0,
        save_checkpoints_steps: int | None = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        protocol: str | None = None,
        evaluation_master: str = "",
        model_dir: FilePath | None = None,
        session_config: protos.ConfigProto | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        if save_checkpoints_secs == 0:
            save_checkpoints_secs = 600 if save_checkpoints_steps is None else None
        self.tf_config = protos.ConfigProto(
            allow_soft_placement=True,
            log_device_placement=log_device_placement,
            inter_op_parallelism_threads=num_cores,
            intra_op_parallelism_threads=num_cores,
            gpu_options={} if gpu_memory_fraction == 1 else {"per_process_gpu_memory_fraction": gpu_memory_fraction},
        )
        super().__init__(
            model_dir,
            tf_random_seed,
            save_summary_steps,
            save_checkpoints_steps,
            save_checkpoints_secs,
            session_config or self.tf_config,
            keep_checkpoint_max,
            keep_checkpoint_every_n_hours,
            log_step_count_steps,
            protocol=protocol,
            session_creation_timeout_secs=session_creation_timeout_secs,
        )
        self._store({"master": self.master if master is None else master, "evaluation_master": evaluation_master})


class ModelFnOps(NamedTuple):
    """What a model function returns: the older form of EstimatorSpec."""

    mode: str
    predictions: Any = None
    loss: TensorLike | None = None
    train_op: Update | None = None
    eval_metric_ops: MetricOps | None = None
    output_alternatives: serving.OutputAlternatives | None = None
    training_chief_hooks: Hooks = None
    training_hooks: Hooks = None
    scaffold: Scaffold | None = None


class GraphRewriteSpec(NamedTuple):
    """The tags of an exported graph, and the transforms to apply to it."""

    tags: Sequence[str]
    transforms: Sequence[str]


_ONLY_SERVING = (GraphRewriteSpec(("serve",), ()),)


class MetricSpec(NamedTuple):
    """A metric function, and the keys of the prediction, the label and the weights (a feature) to give it."""

    metric_fn: Callable[..., tuple[Tensor, Update]]
    prediction_key: str | None = None
    label_key: str | None = None
    weight_key: str | None = None

    def create_metric_ops(self, inputs: Batch, labels: Batch, predictions: Batch) -> tuple[Tensor, Update]:
        """The metric's value and update op. The function's parameters are recognized by their names."""
        kinds: dict[tuple[str, ...], Tensor] = {
            ("label", "labels", "target", "targets"): _entry("labels", labels, self.label_key),
            ("prediction", "predictions", "logit", "logits"): _entry("predictions", predictions, self.prediction_key),
        }
        if self.weight_key is not None:
            kinds["weight", "weights"] = _entry("features", inputs, self.weight_key)
        declared = fn_args(self.metric_fn)
        keywords = {name: value for names, value in kinds.items() for name in names if name in declared}
        if len(keywords) != len(kinds):
            raise ValueError(f"metric_fn needs one parameter named from each of {list(kinds)}, but it has {declared}.")
        return self.metric_fn(**keywords)


def _entry(what: str, tensors: Any, key: str | None) -> Tensor:
    if not isinstance(tensors, Mapping):
        if key is not None:
            raise ValueError(f"A MetricSpec has the key {key!r}, but the {what} are not a dict.")
        return tensors
    if key is None and len(tensors) == 1:
        return next(iter(tensors.values()))
    if key not in tensors:
        raise ValueError(f"A MetricSpec needs one of the keys of the {what}, {list(tensors)}, but it has {key!r}.")
    return tensors[key]


class _Core(core.Estimator):
    """Builds the input before the global step's read, as `contrib.learn` does, so that the ops get its seeds."""

    def _build_training(self, input_fn: InputFn, hooks: list[SessionRunHook]) -> EstimatorSpec:
        return self._build(input_fn, ModeKeys.TRAIN, hooks)

    def _call_input_fn(self, input_fn: InputFn, mode: str) -> Any:
        inputs = input_fn()
        if mode == ModeKeys.TRAIN:
            global_step_read()
        return inputs


class _Arrays:
    """Feeds batches of `x` and `y`, each an array or a dict of arrays: shuffled for ever, or once in order."""

    def __init__(self, x: Data, y: Data | None, batch_size: int | None, is_training: bool) -> None:
        self._data = [_as_arrays(each) for each in (x, y) if each is not None]
        if y is not None:  # as in TensorFlow, one column of labels becomes a vector
            self._data[1] = nest.map_structure(lambda a: a[:, 0] if a.shape[1:] == (1,) else a, self._data[1])
        lengths = {len(each) for each in nest.flatten(self._data)}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError(f"x and y must have the same number of rows, and some, but they have {sorted(lengths)}.")
        self._count = lengths.pop()
        self._size = batch_size or self._count
        self._is_training = is_training

    def input_fn(self) -> tuple[Batch, Batch | None]:
        def fed(data: Any, name: str) -> Any:
            if isinstance(data, Mapping):
                return {key: fed(array, f"{name}_{key}") for key, array in data.items()}
            return placeholder(dtypes.as_dtype(data.dtype), [None, *data.shape[1:]], name)

        inputs = [fed(data, name) for data, name in zip(self._data, ("input", "output"), strict=False)]
        self._feeds = self._batches(nest.flatten(inputs))
        return inputs[0], inputs[1] if len(inputs) > 1 else None

    def hook(self) -> SessionRunHook:
        return FeedFnHook(lambda: next(self._feeds))  # StopIteration ends a monitored session

    def _batches(self, placeholders: Sequence[Tensor]) -> Iterator[FeedDict]:
        generator = np.random.RandomState(_SHUFFLE_SEED)
        shuffled = (generator.permutation(self._count) for _ in itertools.count())
        for order in shuffled if self._is_training else [np.arange(self._count)]:
            for start in range(0, self._count, self._size):
                rows = order[start : start + self._size]
                yield {each: array[rows] for each, array in zip(placeholders, nest.flatten(self._data), strict=True)}


def _as_arrays(data: Data) -> Arrays:
    return {key: np.asarray(each) for key, each in data.items()} if isinstance(data, Mapping) else np.asarray(data)


def _source(
    x: Data | None, y: Data | None, input_fn: InputFn | None, batch_size: int | None, is_training: bool = False
) -> tuple[InputFn, list[SessionRunHook]]:
    """An input function, and the hooks that feed it."""
    if input_fn is None and x is not None:
        arrays = _Arrays(x, y, batch_size, is_training)
        return arrays.input_fn, [arrays.hook()]
    if input_fn is None or any(each is not None for each in (x, y, batch_size)):
        raise ValueError("Give either input_fn, or x with y and batch_size.")
    return input_fn, []


class Estimator:
    """Fits the model of `model_fn(features, labels)`, which may also take `mode`, `params`, `config` and `model_dir`.

    The function returns a ModelFnOps, or a tuple of predictions, loss and train op. Input is an `input_fn`, or arrays.
    """

    def __init__(
        self,
        model_fn: ModelFn | None = None,
        model_dir: FilePath | None = None,
        config: core_config.RunConfig | None = None,
        params: Params | None = None,
        feature_engineering_fn: Callable[[Any, Any], tuple[Any, Any]] | None = None,
    ) -> None:
        if not callable(model_fn):
            raise ValueError(f"model_fn must be a function, not {model_fn!r}.")
        if params is not None and "params" not in fn_args(model_fn):
            raise ValueError("The Estimator was given params, but model_fn has no parameter `params` to take them.")
        self._model_fn = model_fn
        self._feature_engineering_fn = feature_engineering_fn or (lambda features, labels: (features, labels))
        self.params = params
        self._core = self._new_core({}, model_dir, config or RunConfig())
        self.config = self._core.config
        self.model_dir = self._core.model_dir

    def fit(
        self,
        x: Data | None = None,
        y: Data | None = None,
        input_fn: InputFn | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        monitors: Monitors = None,
        max_steps: int | None = None,
    ) -> Self:
        """Train for `steps` more steps, or up to `max_steps`. `monitors` may also have SessionRunHooks."""
        input_fn, feeders = _source(x, y, input_fn, batch_size, is_training=True)
        self._core.train(input_fn, [*feeders, *replace_monitors_with_hooks(monitors, self)], steps, max_steps)
        return self

    def partial_fit(
        self,
        x: Data | None = None,
        y: Data | None = None,
        input_fn: InputFn | None = None,
        steps: int = 1,
        batch_size: int | None = None,
        monitors: Monitors = None,
    ) -> Self:
        """`fit`, by default for one step."""
        return self.fit(x, y, input_fn, steps, batch_size, monitors)

    def evaluate(
        self,
        x: Data | None = None,
        y: Data | None = None,
        input_fn: InputFn | None = None,
        feed_fn: Callable[[], FeedDict] | None = None,
        batch_size: int | None = None,
        steps: int | None = None,
        metrics: Mapping[str, MetricSpec] | None = None,
        name: str | None = None,
        checkpoint_path: FilePath | None = None,
        hooks: Hooks = None,
        log_progress: bool = True,
    ) -> EvalResult:
        """The loss, the model's metrics and these `metrics`, over `steps` batches or else all of the input."""
        self._check_fitted(checkpoint_path)
        if not all(isinstance(each, MetricSpec) for each in (metrics or {}).values()):
            raise ValueError(f"metrics must be a dict of MetricSpec objects, not {metrics!r}.")
        input_fn, feeders = _source(x, y, input_fn, batch_size)
        all_hooks = [*feeders, *([FeedFnHook(feed_fn)] if feed_fn else []), *(hooks or ())]
        evaluator = self._new_core(metrics or {}, None, self.config)
        return evaluator.evaluate(input_fn, steps, all_hooks, checkpoint_path, name)

    def predict(
        self,
        x: Data | None = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        outputs: Sequence[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """An iterator over the examples' predictions, or the batches'. Without `as_iterable`, the first batch's."""
        self._check_fitted(None)
        input_fn, feeders = _source(x, None, input_fn, batch_size)
        batches = self._core.predict(input_fn, outputs, feeders, yield_single_examples=False)
        if not as_iterable:
            return next(batches)
        return batches if iterate_batches else itertools.chain.from_iterable(map(examples_of, batches))

    def export_savedmodel(
        self,
        export_dir_base: FilePath,
        serving_input_fn: serving.ServingInputFn,
        default_output_alternative_key: str | None = None,
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
        checkpoint_path: FilePath | None = None,
        graph_rewrite_specs: Sequence[GraphRewriteSpec] = _ONLY_SERVING,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """Write a SavedModel into a new, numbered directory under `export_dir_base`, and return its path as bytes."""
        if tuple(GraphRewriteSpec(*map(tuple, each)) for each in graph_rewrite_specs) != _ONLY_SERVING:
            raise NotImplementedError("An export has one graph, with the tag 'serve'. Leave out graph_rewrite_specs.")
        self._check_fitted(checkpoint_path)
        options = assets_extra, as_text, checkpoint_path, strip_default_attrs
        exporter = self._exporter(default_output_alternative_key)
        return exporter.export_savedmodel(export_dir_base, lambda: serving.receiver_of(serving_input_fn()), *options)

    def get_variable_names(self) -> list[str]:
        """The names in the newest checkpoint, sorted."""
        return self._core.get_variable_names()

    def get_variable_value(self, name: str) -> np.ndarray | np.generic | bytes:
        """A variable's value in the newest checkpoint."""
        return self._core.get_variable_value(name)

    def _check_fitted(self, checkpoint: FilePath | None) -> None:
        if not (checkpoint or self._core.latest_checkpoint()):
            raise NotFittedError(f"There is no checkpoint in {self.model_dir}. Call fit first.")

    def _exporter(self, default_key: str | None) -> _Core:
        """An Estimator whose serving signature is one of the output alternatives."""

        def model_fn(features: Any, mode: str) -> EstimatorSpec:
            ops = self._call_model_fn(features, None, mode, {})
            outputs = serving.export_outputs(ops.output_alternatives, ops.predictions, default_key)
            return EstimatorSpec(mode, ops.predictions, export_outputs=outputs, scaffold=ops.scaffold)

        return _Core(model_fn, None, self.config)

    def _new_core(
        self, metrics: Mapping[str, MetricSpec], model_dir: FilePath | None, config: core_config.RunConfig
    ) -> _Core:
        def model_fn(features: Any, labels: Any, mode: str) -> EstimatorSpec:
            fields = self._call_model_fn(features, labels, mode, metrics)._asdict()
            del fields["output_alternatives"]  # only for exports
            return EstimatorSpec(**fields)

        return _Core(model_fn, model_dir, config)

    def _call_model_fn(self, features: Any, labels: Any, mode: str, metrics: Mapping[str, MetricSpec]) -> ModelFnOps:
        features, labels = self._feature_engineering_fn(features, labels)
        offered = {"mode": mode, "params": self.params, "config": self.config, "model_dir": self.model_dir}
        declared = fn_args(self._model_fn)
        ops = self._model_fn(features, labels, **{key: offered[key] for key in offered if key in declared})
        if not isinstance(ops, ModelFnOps):
            if not (isinstance(ops, tuple | list) and len(ops) == 3):
                raise ValueError(f"model_fn must return ModelFnOps, or predictions, loss and train_op, not {ops!r}.")
            ops = ModelFnOps(mode, *ops)
        more = {key: each.create_metric_ops(features, labels, ops.predictions) for key, each in metrics.items()}
        return ops._replace(mode=mode, eval_metric_ops={**(ops.eval_metric_ops or {}), **more})


class SKCompat:
    """An Estimator of `contrib.learn` with scikit-learn's methods, which take and give arrays."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def fit(
        self,
        x: Data,
        y: Data,
        batch_size: int | None = 128,
        steps: int | None = None,
        max_steps: int | None = None,
        monitors: Monitors = None,
    ) -> Self:
        """Train on shuffled batches."""
        self._estimator.fit(x, y, None, steps, batch_size, monitors, max_steps)
        return self

    def score(
        self,
        x: Data,
        y: Data,
        batch_size: int | None = 128,
        steps: int | None = None,
        metrics: Mapping[str, MetricSpec] | None = None,
        name: str | None = None,
    ) -> EvalResult:
        """The loss and the metrics."""
        return self._estimator.evaluate(x, y, batch_size=batch_size, steps=steps, metrics=metrics, name=name)

    def predict(self, x: Data, batch_size: int | None = 128, outputs: Sequence[str] | None = None) -> Arrays:
        """The predictions for all rows, as an array or a dict of arrays."""
        batches = self._estimator.predict(x, batch_size=batch_size, outputs=outputs, iterate_batches=True)
        return nest.map_structure(lambda *parts: np.concatenate(parts), *batches)
