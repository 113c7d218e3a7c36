"""`tf.estimator`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.canned.parsing import regressor_parse_example_spec as regressor_parse_example_spec
    from gpugraph.addons.canned.parsing import classifier_parse_example_spec as classifier_parse_example_spec
    from gpugraph.addons.canned.estimators import BaselineEstimator as BaselineEstimator
    from gpugraph.addons.canned.estimators import BaselineRegressor as BaselineRegressor
    from gpugraph.addons.canned.estimators import BaselineClassifier as BaselineClassifier
    from gpugraph.addons.canned.estimators import DNNLinearCombinedEstimator as DNNLinearCombinedEstimator
    from gpugraph.addons.canned.estimators import DNNLinearCombinedRegressor as DNNLinearCombinedRegressor
    from gpugraph.addons.canned.estimators import DNNLinearCombinedClassifier as DNNLinearCombinedClassifier
    from gpugraph.addons.canned.estimators import DNNEstimator as DNNEstimator
    from gpugraph.addons.canned.estimators import DNNRegressor as DNNRegressor
    from gpugraph.addons.canned.estimators import DNNClassifier as DNNClassifier
    from gpugraph.addons.canned.estimators import LinearEstimator as LinearEstimator
    from gpugraph.addons.canned.estimators import LinearRegressor as LinearRegressor
    from gpugraph.addons.canned.estimators import LinearClassifier as LinearClassifier
    from gpugraph.addons.estimator.extenders import add_metrics as add_metrics
    from gpugraph.addons.estimator.schedules import train_and_evaluate as train_and_evaluate
    from gpugraph.addons.estimator.schedules import EvalSpec as EvalSpec
    from gpugraph.addons.estimator.schedules import TrainSpec as TrainSpec
    from gpugraph.addons.estimator.exporters import BestExporter as BestExporter
    from gpugraph.addons.estimator.exporters import FinalExporter as FinalExporter
    from gpugraph.addons.estimator.exporters import LatestExporter as LatestExporter
    from gpugraph.addons.estimator.exporters import Exporter as Exporter
    from gpugraph.training.saving.warm_starting import VocabInfo as VocabInfo
    from gpugraph.training.monitored.profiler_hook import ProfilerHook as ProfilerHook
    from gpugraph.training.monitored.session_run_hook import SessionRunValues as SessionRunValues
    from gpugraph.training.monitored.session_run_hook import SessionRunHook as SessionRunHook
    from gpugraph.training.monitored.session_run_hook import SessionRunContext as SessionRunContext
    from gpugraph.training.monitored.session_run_hook import SessionRunArgs as SessionRunArgs
    from gpugraph.training.monitored.saving_hooks import SummarySaverHook as SummarySaverHook
    from gpugraph.training.monitored.saving_hooks import StepCounterHook as StepCounterHook
    from gpugraph.training.monitored.saving_hooks import CheckpointSaverListener as CheckpointSaverListener
    from gpugraph.training.monitored.saving_hooks import CheckpointSaverHook as CheckpointSaverHook
    from gpugraph.training.monitored.hooks import StopAtStepHook as StopAtStepHook
    from gpugraph.training.monitored.hooks import SecondOrStepTimer as SecondOrStepTimer
    from gpugraph.training.monitored.hooks import NanTensorHook as NanTensorHook
    from gpugraph.training.monitored.hooks import NanLossDuringTrainingError as NanLossDuringTrainingError
    from gpugraph.training.monitored.hooks import LoggingTensorHook as LoggingTensorHook
    from gpugraph.training.monitored.hooks import GlobalStepWaiterHook as GlobalStepWaiterHook
    from gpugraph.training.monitored.hooks import FinalOpsHook as FinalOpsHook
    from gpugraph.training.monitored.hooks import FeedFnHook as FeedFnHook
    from gpugraph.addons.estimator.config import RunConfig as RunConfig
    from gpugraph.addons.estimator.specs import ModeKeys as ModeKeys
    from gpugraph.addons.estimator.specs import EstimatorSpec as EstimatorSpec
    from gpugraph.addons.estimator.estimator import WarmStartSettings as WarmStartSettings
    from gpugraph.addons.estimator.estimator import Estimator as Estimator

_namespaces.complete(__name__)
