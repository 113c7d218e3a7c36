"""`tf.estimator`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.canned.head_classes import MultiHead as MultiHead
    from gpugraph.addons.canned.head_classes import LogisticRegressionHead as LogisticRegressionHead
    from gpugraph.addons.canned.head_classes import PoissonRegressionHead as PoissonRegressionHead
    from gpugraph.addons.canned.head_classes import RegressionHead as RegressionHead
    from gpugraph.addons.canned.head_classes import MultiLabelHead as MultiLabelHead
    from gpugraph.addons.canned.head_classes import MultiClassHead as MultiClassHead
    from gpugraph.addons.canned.head_classes import BinaryClassHead as BinaryClassHead
    from gpugraph.addons.canned.head_classes import Head as Head
    from gpugraph.addons.canned.estimators import (
        BaselineClassifier as BaselineClassifier, BaselineEstimator as BaselineEstimator,
        BaselineRegressor as BaselineRegressor, DNNClassifier as DNNClassifier, DNNEstimator as DNNEstimator,
        DNNLinearCombinedClassifier as DNNLinearCombinedClassifier,
        DNNLinearCombinedEstimator as DNNLinearCombinedEstimator,
        DNNLinearCombinedRegressor as DNNLinearCombinedRegressor, DNNRegressor as DNNRegressor,
        LinearClassifier as LinearClassifier, LinearEstimator as LinearEstimator, LinearRegressor as LinearRegressor,
    )
    from gpugraph.addons.canned.parsing import (
        classifier_parse_example_spec as classifier_parse_example_spec,
        regressor_parse_example_spec as regressor_parse_example_spec,
    )
    from gpugraph.addons.estimator.config import RunConfig as RunConfig
    from gpugraph.addons.estimator.estimator import Estimator as Estimator, WarmStartSettings as WarmStartSettings
    from gpugraph.addons.estimator.exporters import (
        BestExporter as BestExporter, Exporter as Exporter, FinalExporter as FinalExporter,
        LatestExporter as LatestExporter,
    )
    from gpugraph.addons.estimator.extenders import add_metrics as add_metrics
    from gpugraph.addons.estimator.schedules import (
        EvalSpec as EvalSpec, TrainSpec as TrainSpec, train_and_evaluate as train_and_evaluate,
    )
    from gpugraph.addons.estimator.specs import EstimatorSpec as EstimatorSpec, ModeKeys as ModeKeys
    from gpugraph.training.monitored.hooks import (
        FeedFnHook as FeedFnHook, FinalOpsHook as FinalOpsHook, GlobalStepWaiterHook as GlobalStepWaiterHook,
        LoggingTensorHook as LoggingTensorHook, NanLossDuringTrainingError as NanLossDuringTrainingError,
        NanTensorHook as NanTensorHook, SecondOrStepTimer as SecondOrStepTimer, StopAtStepHook as StopAtStepHook,
    )
    from gpugraph.training.monitored.profiler_hook import ProfilerHook as ProfilerHook
    from gpugraph.training.monitored.saving_hooks import (
        CheckpointSaverHook as CheckpointSaverHook, CheckpointSaverListener as CheckpointSaverListener,
        StepCounterHook as StepCounterHook, SummarySaverHook as SummarySaverHook,
    )
    from gpugraph.training.monitored.session_run_hook import (
        SessionRunArgs as SessionRunArgs, SessionRunContext as SessionRunContext, SessionRunHook as SessionRunHook,
        SessionRunValues as SessionRunValues,
    )
    from gpugraph.training.saving.warm_starting import VocabInfo as VocabInfo

_namespaces.complete(__name__)
