"""`tf.keras.losses`."""

from gpugraph.addons.keras.losses import (
    BinaryCrossentropy as BinaryCrossentropy, CategoricalCrossentropy as CategoricalCrossentropy,
    CategoricalHinge as CategoricalHinge, CosineSimilarity as CosineSimilarity, Hinge as Hinge, Huber as Huber,
    KLDivergence as KLDivergence, LogCosh as LogCosh, Loss as Loss, MeanAbsoluteError as MeanAbsoluteError,
    MeanAbsolutePercentageError as MeanAbsolutePercentageError, MeanSquaredError as MeanSquaredError,
    MeanSquaredLogarithmicError as MeanSquaredLogarithmicError, Poisson as Poisson,
    SparseCategoricalCrossentropy as SparseCategoricalCrossentropy, SquaredHinge as SquaredHinge,
    binary_crossentropy as binary_crossentropy, categorical_crossentropy as categorical_crossentropy,
    categorical_hinge as categorical_hinge, cosine_similarity as cosine_similarity, deserialize as deserialize,
    get as get, hinge as hinge, kullback_leibler_divergence as kullback_leibler_divergence, logcosh as logcosh,
    mean_absolute_error as mean_absolute_error, mean_absolute_percentage_error as mean_absolute_percentage_error,
    mean_squared_error as mean_squared_error, mean_squared_logarithmic_error as mean_squared_logarithmic_error,
    poisson as poisson, serialize as serialize, sparse_categorical_crossentropy as sparse_categorical_crossentropy,
    squared_hinge as squared_hinge,
)
from gpugraph.api import _namespaces

cosine = cosine_proximity = cosine_similarity
kld = KLD = kullback_leibler_divergence
mae = MAE = mean_absolute_error
mape = MAPE = mean_absolute_percentage_error
mse = MSE = mean_squared_error
msle = MSLE = mean_squared_logarithmic_error

_namespaces.complete(__name__)
