"""`tf.estimator.export`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.receivers import (
        build_raw_serving_input_receiver_fn as build_raw_serving_input_receiver_fn,
    )
    from gpugraph.addons.estimator.receivers import (
        build_parsing_serving_input_receiver_fn as build_parsing_serving_input_receiver_fn,
    )
    from gpugraph.addons.estimator.receivers import TensorServingInputReceiver as TensorServingInputReceiver
    from gpugraph.addons.estimator.receivers import ServingInputReceiver as ServingInputReceiver
    from gpugraph.addons.estimator.export_outputs import PredictOutput as PredictOutput
    from gpugraph.addons.estimator.export_outputs import RegressionOutput as RegressionOutput
    from gpugraph.addons.estimator.export_outputs import ClassificationOutput as ClassificationOutput
    from gpugraph.addons.estimator.export_outputs import ExportOutput as ExportOutput

_namespaces.complete(__name__)
