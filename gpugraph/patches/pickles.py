"""Has pickles name the activation functions as TensorFlow does. Models' settings often hold one."""

from gpugraph.ops.math import elementary
from gpugraph.ops.nn import activations

_HOMES: dict[str, list[object]] = {
    "gen_nn_ops": [activations.relu, activations.elu, activations.selu, activations.softplus, activations.softsign],
    "nn_ops": [activations.relu6, activations.leaky_relu, activations.softmax, activations.log_softmax],
    "gen_math_ops": [elementary.tanh],
    "math_ops": [elementary.sigmoid],
}


def name_as_tensorflow() -> None:
    """Sets each function's `__module__`, so that its pickle loads in TensorFlow too."""
    for home, functions in _HOMES.items():
        for function in functions:
            function.__module__ = f"tensorflow.python.ops.{home}"
