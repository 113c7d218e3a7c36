"""Keras optimizers whose gradients are averaged over the ranks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import keras
from keras.optimizers import Optimizer, TFOptimizer

from gpugraph.distribute._allreduce import Average, Reduction, over_ranks
from gpugraph.distribute._compression import Compression, Compressor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient
from gpugraph.variables.variable import Variable


def DistributedOptimizer(
    optimizer: Optimizer,
    name: str | None = None,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Compressor = Compression.none,
    sparse_as_dense: bool = False,
    gradient_predivide_factor: float = 1.0,
    op: str = Average,
) -> Optimizer:
    """A new optimizer with the settings of a Keras one. Each rank's gradients are clipped before they are averaged."""
    if not isinstance(optimizer, Optimizer) or isinstance(optimizer, TFOptimizer):
        raise ValueError(
            f"optimizer must be one of keras.optimizers, but got {optimizer!r}. "
            "For one of tf.train, use horovod.tensorflow.DistributedOptimizer."
        )
    reduction = Reduction.of(op, device_dense, device_sparse, compression, sparse_as_dense, gradient_predivide_factor)
    return _distributed(type(optimizer), reduction, name).from_config(optimizer.get_config())


def load_model(
    filepath: str,
    custom_optimizers: Iterable[type[Optimizer]] | None = None,
    custom_objects: Mapping[str, object] | None = None,
    compression: Compressor = Compression.none,
) -> keras.Model:
    """A saved model, whose optimizer keeps its state and becomes a DistributedOptimizer."""
    reduction = Reduction(compression=compression)
    built_in = [each for each in Optimizer.__subclasses__() if each.__module__ == Optimizer.__module__]
    classes = {each.__name__.lower(): each for each in built_in}  # Keras looks its own up in lower case
    classes.update({each.__name__: each for each in custom_optimizers or ()})
    distributed = {name: _distributed(each, reduction, None) for name, each in classes.items()}
    return keras.models.load_model(filepath, custom_objects={**distributed, **(custom_objects or {})})


def _distributed(base: type[Optimizer], reduction: Reduction, name: str | None) -> type[Optimizer]:
    """A subclass under the same name, so that a saved model also loads without Horovod."""

    def get_gradients(self: Optimizer, loss: Tensor, params: Sequence[Variable]) -> list[Gradient | None]:
        grads = base.get_gradients(self, loss, params)
        with name_scope(f"{name or f'Distributed{base.__name__}'}_Allreduce"):
            return over_ranks(grads, reduction)

    return type(base.__name__, (base,), {"get_gradients": get_gradients})
