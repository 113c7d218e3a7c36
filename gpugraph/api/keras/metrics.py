"""`tf.keras.metrics`."""

import typing as _typing

from gpugraph.addons.keras import losses as _losses
from gpugraph.addons.keras.losses import (
    binary_crossentropy as binary_crossentropy, categorical_crossentropy as categorical_crossentropy, hinge as hinge,
    kullback_leibler_divergence as kullback_leibler_divergence, mean_absolute_error as mean_absolute_error,
    mean_absolute_percentage_error as mean_absolute_percentage_error, mean_squared_error as mean_squared_error,
    mean_squared_logarithmic_error as mean_squared_logarithmic_error, poisson as poisson,
    sparse_categorical_crossentropy as sparse_categorical_crossentropy, squared_hinge as squared_hinge,
)
from gpugraph.addons.keras.metrics import (
    binary_accuracy as binary_accuracy, categorical_accuracy as categorical_accuracy, deserialize as deserialize,
    get as get, serialize as serialize, sparse_categorical_accuracy as sparse_categorical_accuracy,
    sparse_top_k_categorical_accuracy as sparse_top_k_categorical_accuracy,
    top_k_categorical_accuracy as top_k_categorical_accuracy,
)
from gpugraph.api import _namespaces

cosine = cosine_proximity = _losses.cosine_similarity
kld = KLD = kullback_leibler_divergence
mae = MAE = mean_absolute_error
mape = MAPE = mean_absolute_percentage_error
mse = MSE = mean_squared_error
msle = MSLE = mean_squared_logarithmic_error

if _typing.TYPE_CHECKING:
    from gpugraph.addons.keras.metric_classes import RootMeanSquaredError as RootMeanSquaredError
    from gpugraph.addons.keras.metric_classes import MeanSquaredLogarithmicError as MeanSquaredLogarithmicError
    from gpugraph.addons.keras.metric_classes import MeanSquaredError as MeanSquaredError
    from gpugraph.addons.keras.metric_classes import MeanAbsolutePercentageError as MeanAbsolutePercentageError
    from gpugraph.addons.keras.metric_classes import MeanAbsoluteError as MeanAbsoluteError
    from gpugraph.addons.keras.metric_classes import Poisson as Poisson
    from gpugraph.addons.keras.metric_classes import LogCoshError as LogCoshError
    from gpugraph.addons.keras.metric_classes import KLDivergence as KLDivergence
    from gpugraph.addons.keras.metric_classes import CategoricalHinge as CategoricalHinge
    from gpugraph.addons.keras.metric_classes import SquaredHinge as SquaredHinge
    from gpugraph.addons.keras.metric_classes import Hinge as Hinge
    from gpugraph.addons.keras.metric_classes import SparseCategoricalCrossentropy as SparseCategoricalCrossentropy
    from gpugraph.addons.keras.metric_classes import CategoricalCrossentropy as CategoricalCrossentropy
    from gpugraph.addons.keras.metric_classes import BinaryCrossentropy as BinaryCrossentropy
    from gpugraph.addons.keras.metric_classes import SparseTopKCategoricalAccuracy as SparseTopKCategoricalAccuracy
    from gpugraph.addons.keras.metric_classes import TopKCategoricalAccuracy as TopKCategoricalAccuracy
    from gpugraph.addons.keras.metric_classes import SparseCategoricalAccuracy as SparseCategoricalAccuracy
    from gpugraph.addons.keras.metric_classes import CategoricalAccuracy as CategoricalAccuracy
    from gpugraph.addons.keras.metric_classes import BinaryAccuracy as BinaryAccuracy
    from gpugraph.addons.keras.metric_classes import Accuracy as Accuracy
    from gpugraph.addons.keras.metric_classes import Mean as Mean
    from gpugraph.addons.keras.metric_classes import Sum as Sum
    from gpugraph.addons.keras.metric_classes import Metric as Metric

_namespaces.complete(__name__)
