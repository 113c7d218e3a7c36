"""`tf.contrib.slim.learning`."""

from gpugraph.api import _namespaces
from gpugraph.addons.slim.learning import train as train, train_step as train_step
from gpugraph.addons.slim.training import (
    add_gradients_summaries as add_gradients_summaries, clip_gradient_norms as clip_gradient_norms,
    create_train_op as create_train_op, multiply_gradients as multiply_gradients,
)

_namespaces.complete(__name__)
