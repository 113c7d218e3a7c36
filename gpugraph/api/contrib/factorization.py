"""`tf.contrib.factorization`."""

from gpugraph.api import _namespaces
from gpugraph.addons.clustering import (
    COSINE_DISTANCE as COSINE_DISTANCE, KMeans as KMeans, RANDOM_INIT as RANDOM_INIT,
    SQUARED_EUCLIDEAN_DISTANCE as SQUARED_EUCLIDEAN_DISTANCE,
)

_namespaces.complete(__name__)
