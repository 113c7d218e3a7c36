"""`tf.keras.datasets.mnist`."""

from gpugraph.api import _namespaces
from gpugraph.addons.learn.mnist import load_data as load_data

_namespaces.complete(__name__)
