"""The Estimator. Each call builds a new graph, and the model directory is all that lasts between calls."""

from __future__ import annotations

import contextlib
import copy
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from gpugraph.addons.estimator.calls import batches_of, call_model_fn, check_model_fn, chosen_predictions, examples_of
from gpugraph.addons.estimator.config import RunConfig, one_model_dir
from gpugraph.addons.estimator.receivers import ReceiverFn
from gpugraph.addons.estimator.results import write_results
from gpugraph.addons.estimator.saved_models import TAGS, Export
from gpugraph.addons.estimator.sessions import training_session
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.tasks import is_distributed, training_device
from gpugraph.addons.estimator.towers import mirrored_spec
from gpugraph.addons.estimator.types import (
    EvalResult,
    Hooks,
    InputFn,
    ModelFn,
    Params,
    call_with_declared,
    check_positive,
    checked_hooks,
)
from gpugraph.addons.evaluation import StopAfterNEvalsHook, evaluate_once
from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import device
from gpugraph.framework.tensor import TensorLike
from gpugraph.networks.metrics.means import mean
from gpugraph.ops.array.core import group
from gpugraph.ops.random.sampling import set_random_seed
from gpugraph.platform.files import local_path
from gpugraph.training.global_step import create_global_step, get_or_create_global_step, global_step_read
from gpugraph.training.monitored.hooks import StopAtStepHook
from gpugraph.training.monitored.monitored_session import (
    ChiefSessionCreator,
    MonitoredSession,
)
from gpugraph.training.monitored.saving_hooks import CheckpointSaverListener
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.saving.checkpoint_files import latest_checkpoint
from gpugraph.training.saving.checkpoint_reading import list_variables, load_variable, prefix_in
from gpugraph.training.saving.saved_model import contains_saved_model, variables_prefix
from gpugraph.training.saving.warm_starting import VocabInfo, warm_start
from gpugraph.training.strategies import InputContext, Strategy
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    from gpugraph.networks.types import Nested

_log = logging.getLogger("tensorflow")


class WarmStartSettings(NamedTuple):
    """The arguments of `tf.train.warm_start`, for a model that has no checkpoint of its own yet."""

    ckpt_to_initialize_from: FilePath
    vars_to_warm_start: str | Iterable[str | Variable] | None = ".*"
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None
    var_name_to_prev_var_name: Mapping[str, str] | None = None


class Estimator:
    """Trains, evaluates, runs and exports the model that `model_fn` builds.

    `model_fn` takes `features` and any of `labels`, `mode`, `params` and `config`, and returns an EstimatorSpec.
    `warm_start_from` is a checkpoint, a SavedModel's directory or a WarmStartSettings.
    """

    def __init__(
        self,
        model_fn: ModelFn,
        model_dir: FilePath | None = None,
        config: RunConfig | None = None,
        params: Params | None = None,
        warm_start_from: FilePath | WarmStartSettings | None = None,
    ) -> None:
        check_model_fn(model_fn, params)
        config = RunConfig() if config is None else config
        if not isinstance(config, RunConfig):
            raise ValueError(f"config must be a RunConfig, not {config!r}.")
        directory = one_model_dir(model_dir, config.model_dir, "the RunConfig")
        if directory is None:
            directory = tempfile.mkdtemp()
            _log.warning("No model_dir was given, so the model is kept in %s", directory)
        if is_distributed(config) and config.train_distribute:
            raise NotImplementedError("train_distribute is for one host's GPUs, but TF_CONFIG describes a cluster.")
        self._model_dir = local_path(directory)
        self._session_config = config.session_config or protos.ConfigProto(allow_soft_placement=True)
        self._config = config.replace(model_dir=directory, session_config=self._session_config)
        self._model_fn = model_fn
        self._params = copy.deepcopy(params or {})
        self._warm_start_settings = _warm_start_settings(warm_start_from)
        _log.info("Using config: %s", vars(self._config))

    @property
    def model_dir(self) -> str:
        """The directory of the checkpoints and event files."""
        return self._model_dir

    @property
    def config(self) -> RunConfig:
        """A copy of the RunConfig."""
        return copy.copy(self._config)

    @property
    def params(self) -> Any:
        """A copy of the hyperparameters."""
        return copy.deepcopy(self._params)

    @property
    def model_fn(self) -> ModelFn:
        """The model function with `params` bound: it takes `features`, `labels`, `mode` and `config`."""
        return lambda features, labels, mode, config: self._call_model_fn(features, labels, mode, config)

    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint, if there is one."""
        return latest_checkpoint(self._model_dir)

    def get_variable_names(self) -> list[str]:
        """The names in the newest checkpoint, sorted."""
        return [name for name, _ in list_variables(self._trained_checkpoint())]

    def get_variable_value(self, name: str) -> np.ndarray | np.generic | bytes:
        """A variable's value in the newest checkpoint."""
        return load_variable(self._trained_checkpoint(), name)

    def eval_dir(self, name: str | None = None) -> str:
        """The directory of the event files of the evaluations with this name."""
        return os.path.join(self._model_dir, f"eval_{name}" if name else "eval")

    def train(
        self,
        input_fn: InputFn,
        hooks: Hooks = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> Self:
        """Resume from the newest checkpoint for `steps` more steps, up to `max_steps`, or until the input ends."""
        if steps is not None and max_steps is not None:
            raise ValueError("Give steps or max_steps, but not both.")
        check_positive("steps", steps)
        check_positive("max_steps", max_steps)
        all_hooks = list(checked_hooks(hooks))
        listeners = list(saving_listeners or ())
        if not all(isinstance(each, CheckpointSaverListener) for each in listeners):
            raise TypeError(f"saving_listeners must be CheckpointSaverListener objects, not {listeners}.")
        if max_steps is not None and saved_global_step(self._model_dir) >= max_steps:
            _log.info("There is nothing to train: the newest checkpoint has reached max_steps.")
            return self
        if steps or max_steps:
            all_hooks.append(StopAtStepHook(steps, max_steps))
        with self._new_graph(is_training=True):
            spec = self._build_training(input_fn, all_hooks)
            self._warm_start()
            loss = None
            with training_session(self._config, self._model_dir, spec, all_hooks, listeners) as session:
                while not session.should_stop():
                    _, loss = session.run([spec.train_op, spec.loss])
        if loss is None:
            _log.warning("Training made no step. Is the input empty?")
        _log.info("Loss for final step: %s.", loss)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Hooks = None,
        checkpoint_path: FilePath | None = None,
        name: str | None = None,
    ) -> EvalResult:
        """The metrics, mean `loss` and `global_step` of a checkpoint, over `steps` batches or else all of the input."""
        check_positive("steps", steps)
        all_hooks = [*checked_hooks(hooks), *([StopAfterNEvalsHook(steps)] if steps else [])]
        checkpoint = self._checkpoint_to_run(checkpoint_path)
        with self._new_graph():
            spec, update, values = self._build_evaluation(input_fn, all_hooks)
            if checkpoint is None:
                self._warm_start()
            master = self._config.evaluation_master
            results = evaluate_once(
                checkpoint,
                master,
                spec.scaffold,
                update,
                final_ops=values,
                hooks=all_hooks,
                config=self._session_config,
            )
            write_results(self.eval_dir(name), results, checkpoint)
        return results

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: Sequence[str] | None = None,
        hooks: Hooks = None,
        checkpoint_path: FilePath | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        """Yields the predictions for each example, or for each batch, until the input ends."""
        all_hooks = list(checked_hooks(hooks))
        checkpoint = self._checkpoint_to_run(checkpoint_path)
        with self._new_graph() as graph:
            spec = self._build(input_fn, ModeKeys.PREDICT, all_hooks)
            if checkpoint is None:
                self._warm_start()
            wanted = chosen_predictions(spec.predictions, predict_keys)
            creator = ChiefSessionCreator(spec.scaffold, self._config.master, self._session_config, None, checkpoint)
            session = MonitoredSession(creator, [*all_hooks, *spec.prediction_hooks])
        # The graph is not left as the default while the caller has control.
        with session:
            while not session.should_stop():
                with graph.as_default():
                    batch = session.run(wanted)
                yield from examples_of(batch) if yield_single_examples else [batch]

    def export_saved_model(
        self,
        export_dir_base: FilePath,
        serving_input_receiver_fn: ReceiverFn,
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
        checkpoint_path: FilePath | None = None,
        experimental_mode: str = ModeKeys.PREDICT,
    ) -> bytes:
        """Write a SavedModel into a new, numbered directory under `export_dir_base`, and return its path as bytes.

        `assets_extra` maps paths below the model's `assets.extra` to the files to copy there.
        """
        receivers = {experimental_mode: serving_input_receiver_fn}
        return self._export(export_dir_base, receivers, assets_extra, as_text, checkpoint_path, True)

    def export_savedmodel(
        self,
        export_dir_base: FilePath,
        serving_input_receiver_fn: ReceiverFn,
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
        checkpoint_path: FilePath | None = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """The older form of `export_saved_model`, which by default keeps the attrs that have their default values."""
        receivers = {ModeKeys.PREDICT: serving_input_receiver_fn}
        return self._export(export_dir_base, receivers, assets_extra, as_text, checkpoint_path, strip_default_attrs)

    def experimental_export_all_saved_models(
        self,
        export_dir_base: FilePath,
        input_receiver_fn_map: Mapping[str, ReceiverFn],
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
        checkpoint_path: FilePath | None = None,
    ) -> bytes:
        """As `export_saved_model`, with a meta graph for each mode that has a receiver function."""
        return self._export(export_dir_base, input_receiver_fn_map, assets_extra, as_text, checkpoint_path, True)

    def _export(
        self,
        base: FilePath,
        receivers: Mapping[str, ReceiverFn],
        assets_extra: Mapping[str, FilePath] | None,
        as_text: bool,
        checkpoint: FilePath | None,
        strip_default_attrs: bool,
    ) -> bytes:
        modes = [mode for mode in TAGS if receivers.get(mode)]
        if not modes:
            raise ValueError(f"An export needs an input receiver function for one of the modes {list(TAGS)}.")
        if not checkpoint and self._warm_start_settings and not self.latest_checkpoint():
            checkpoint = prefix_in(self._warm_start_settings.ckpt_to_initialize_from)
        export = Export(base, os.fsdecode(checkpoint or self._trained_checkpoint()), self._session_config)
        with export.writing(assets_extra, as_text):
            for mode in modes:
                with self._new_graph():
                    receiver = receivers[mode]()
                    spec = self._call_model_fn_for_export(receiver.features, getattr(receiver, "labels", None), mode)
                    export.add(mode, receiver, spec, strip_default_attrs)
        return os.fsencode(export.path)

    @contextlib.contextmanager
    def _new_graph(self, graph: Graph | None = None, is_training: bool = False) -> Iterator[Graph]:
        """A seeded default graph that has a global step."""
        graph = graph or Graph()
        with graph.as_default(), device(training_device(self._config) if is_training else self._config.device_fn):
            set_random_seed(self._config.tf_random_seed)
            self._create_global_step(graph)
            yield graph

    def _create_global_step(self, graph: Graph) -> TensorLike:
        return create_global_step(graph)

    def _build(self, input_fn: InputFn, mode: str, hooks: list[SessionRunHook]) -> EstimatorSpec:
        """Build the input and the model. The hook that starts the input, if it needs one, is added to `hooks`."""
        strategy = self._strategy_for(mode)
        batches = batches_of(
            self._call_input_fn(input_fn, mode), strategy.num_replicas_in_sync if strategy else 1, hooks
        )

        def build(features: Any, labels: Any) -> EstimatorSpec:
            return self._call_model_fn(features, None if mode == ModeKeys.PREDICT else labels, mode, self.config)

        return mirrored_spec(build, batches, strategy) if strategy else build(*batches[0])

    def _strategy_for(self, mode: str) -> Strategy | None:
        return {ModeKeys.TRAIN: self._config.train_distribute, ModeKeys.EVAL: self._config.eval_distribute}.get(mode)

    def _build_training(self, input_fn: InputFn, hooks: list[SessionRunHook]) -> EstimatorSpec:
        global_step_read()  # its nodes come first in TensorFlow, and a random op's seed depends on the count
        return self._build(input_fn, ModeKeys.TRAIN, hooks)

    def _build_evaluation(
        self, input_fn: InputFn, hooks: list[SessionRunHook]
    ) -> tuple[EstimatorSpec, Operation, dict[str, Nested]]:
        """The model, the op that takes in one batch, and the results to fetch at the end."""
        spec = self._build(input_fn, ModeKeys.EVAL, hooks)
        hooks.extend(spec.evaluation_hooks)
        if taken := sorted(spec.eval_metric_ops.keys() & {"loss", "global_step"}):
            raise ValueError(f"The Estimator reports {taken} itself. Give your metric another name.")
        metrics = {**spec.eval_metric_ops, "loss": mean(spec.loss)}
        names = sorted(metrics, key=str)
        values = {name: metrics[name][0] for name in names} | {"global_step": get_or_create_global_step()}
        return spec, group([metrics[name][1] for name in names]), values

    def _call_input_fn(self, input_fn: InputFn, mode: str) -> Any:
        offered = {"mode": mode, "params": self._params_for(mode), "config": self.config}
        if strategy := self._strategy_for(mode):
            offered["input_context"] = InputContext(num_replicas_in_sync=strategy.num_replicas_in_sync)
        with device("/cpu:0"):
            return call_with_declared(input_fn, **offered)

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        spec = call_model_fn(self._model_fn, features, labels, mode, self._params_for(mode), config)
        if not isinstance(spec, EstimatorSpec):
            raise ValueError(f"model_fn must return an EstimatorSpec, but it returned {spec!r}.")
        return spec

    def _call_model_fn_for_export(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        return self._call_model_fn(features, labels, mode, self.config)

    def _params_for(self, mode: str) -> Any:
        return self.params

    def _warm_start(self) -> None:
        if self._warm_start_settings:
            _log.info("Warm-starting with %s", self._warm_start_settings)
            warm_start(*self._warm_start_settings)

    def _checkpoint_to_run(self, given: FilePath | None) -> str | None:
        checkpoint = os.fsdecode(given) if given else self.latest_checkpoint()
        if checkpoint is None:
            _log.info("%s has no checkpoint, so the model runs with its initial values.", self._model_dir)
        return checkpoint

    def _trained_checkpoint(self) -> str:
        checkpoint = self.latest_checkpoint()
        if checkpoint is None:
            raise ValueError(f"There is no checkpoint in {self._model_dir}. Train the model first.")
        return checkpoint


def saved_global_step(checkpoint_dir: FilePath) -> int:
    """The global step of a directory's newest checkpoint; 0 if it has none."""
    checkpoint = latest_checkpoint(checkpoint_dir)
    return 0 if checkpoint is None else int(load_variable(checkpoint, GraphKeys.GLOBAL_STEP))


def _warm_start_settings(source: FilePath | WarmStartSettings | None) -> WarmStartSettings | None:
    if source is None or isinstance(source, WarmStartSettings):
        return source
    if not isinstance(source, str | bytes | os.PathLike):
        raise ValueError(f"warm_start_from must be a path or a WarmStartSettings, not {source!r}.")
    path = os.fsdecode(source)
    return WarmStartSettings(variables_prefix(path) if contains_saved_model(path) else path)
