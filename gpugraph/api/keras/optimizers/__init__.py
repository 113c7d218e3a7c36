"""`tf.keras.optimizers`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.keras.optimizers.algorithms import deserialize as deserialize
    from gpugraph.addons.keras.optimizers.algorithms import serialize as serialize
    from gpugraph.addons.keras.optimizers.algorithms import get as get
    from gpugraph.addons.keras.optimizers.algorithms import RMSprop as RMSprop
    from gpugraph.addons.keras.optimizers.algorithms import Nadam as Nadam
    from gpugraph.addons.keras.optimizers.algorithms import Ftrl as Ftrl
    from gpugraph.addons.keras.optimizers.algorithms import Adamax as Adamax
    from gpugraph.addons.keras.optimizers.algorithms import Adam as Adam
    from gpugraph.addons.keras.optimizers.algorithms import Adagrad as Adagrad
    from gpugraph.addons.keras.optimizers.algorithms import Adadelta as Adadelta
    from gpugraph.addons.keras.optimizers.algorithms import SGD as SGD
    from gpugraph.addons.keras.optimizers.base import Optimizer as Optimizer

_namespaces.complete(__name__)
