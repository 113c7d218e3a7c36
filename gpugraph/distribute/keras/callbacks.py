"""Horovod's callbacks for `Model.fit`."""

from __future__ import annotations

import math
from collections.abc import Callable

from keras import backend
from keras.callbacks import Callback

from gpugraph.distribute._allreduce import allreduce
from gpugraph.distribute._job import rank, size
from gpugraph.distribute.keras._values import broadcast_global_variables
from gpugraph.framework.dtypes import float64
from gpugraph.framework.scopes import name_scope
from gpugraph.ops.array.core import placeholder

__all__ = [
    "BroadcastGlobalVariablesCallback",
    "LearningRateScheduleCallback",
    "LearningRateWarmupCallback",
    "MetricAverageCallback",
]

Logs = dict[str, float] | None


class BroadcastGlobalVariablesCallback(Callback):
    """Starts all ranks from the weights and the optimizer's state of `root_rank`.

    Each value travels from its variable's device, whatever `device` says.
    """

    def __init__(self, root_rank: int, device: str = "") -> None:
        super().__init__()
        self.root_rank = root_rank
        self.device = device
        self.broadcast_done = False

    def on_train_begin(self, logs: Logs = None) -> None:
        if not self.broadcast_done:
            broadcast_global_variables(self.root_rank)
            self.broadcast_done = True


class MetricAverageCallback(Callback):
    """Replaces an epoch's metrics with their means over the ranks. List it before the callbacks that read them."""

    def __init__(self, device: str = "") -> None:
        super().__init__()
        self.device = device

    def on_train_begin(self, logs: Logs = None) -> None:
        with name_scope("MetricAverageCallback"):
            self._metric = placeholder(float64)
            self._mean = allreduce(self._metric, device_dense=self.device)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs:
            session = backend.get_session()
            logs.update({name: session.run(self._mean, {self._metric: logs[name]}) for name in sorted(logs)})


class LearningRateScheduleCallback(Callback):
    """Sets the rate to `initial_lr * multiplier(epoch)`, from `start_epoch` up to but not including `end_epoch`.

    `multiplier` may be a number. `initial_lr` defaults to the optimizer's rate when training begins. Without
    `staircase` the rate changes at each batch, and `epoch` has a fraction. `momentum_correction` scales the momentum
    by the change of the rate, for the one batch at which it changes.
    """

    def __init__(
        self,
        multiplier: float | Callable[[float], float],
        start_epoch: int = 0,
        end_epoch: float | None = None,
        staircase: bool = True,
        momentum_correction: bool = True,
        steps_per_epoch: int | None = None,
        initial_lr: float | None = None,
    ) -> None:
        super().__init__()
        if callable(start_epoch):
            raise TypeError("multiplier comes first. Give initial_lr by name.")
        self.multiplier = multiplier if callable(multiplier) else lambda _: multiplier
        self.start_epoch = start_epoch
        self.end_epoch = end_epoch
        self.staircase = staircase or not callable(multiplier)
        self.momentum_correction = momentum_correction
        self.steps_per_epoch = steps_per_epoch
        self.initial_lr = initial_lr
        self._epoch = 0
        self._own_momentum: float | None = None  # while the optimizer has a corrected one

    def on_train_begin(self, logs: Logs = None) -> None:
        if self.initial_lr is None:
            self.initial_lr = self._rate

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch = epoch

    def on_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if not self.start_epoch <= self._epoch < (math.inf if self.end_epoch is None else self.end_epoch):
            return
        if not self.staircase:
            self._set_rate(self._epoch + batch / self._batches)
        elif batch == 0:
            self._set_rate(self._epoch)

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        if self._own_momentum is not None:
            backend.set_value(self.model.optimizer.momentum, self._own_momentum)
            self._own_momentum = None

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs is not None:
            logs["lr"] = self._rate

    @property
    def _rate(self) -> float:
        return backend.get_value(self.model.optimizer.lr)

    @property
    def _batches(self) -> int:
        """In an epoch."""
        given = self.steps_per_epoch or self.params.get("steps")
        return given or math.ceil(self.params["samples"] / self.params["batch_size"])

    def _set_rate(self, epoch: float) -> None:
        assert self.initial_lr is not None, "training has begun"
        optimizer = self.model.optimizer
        old = self._rate
        new = self.initial_lr * self.multiplier(epoch)
        backend.set_value(optimizer.lr, new)
        # Keras's velocity has the old rate in it (Goyal et al. 2017, "Accurate, Large Minibatch SGD").
        if self.momentum_correction and hasattr(optimizer, "momentum") and old:
            momentum = self._own_momentum = backend.get_value(optimizer.momentum)
            backend.set_value(optimizer.momentum, momentum * new / old)


class LearningRateWarmupCallback(LearningRateScheduleCallback):
    """Raises the rate in a straight line from `initial_lr / size()` to `initial_lr`, over `warmup_epochs`."""

    def __init__(
        self,
        warmup_epochs: float = 5,
        momentum_correction: bool = True,
        steps_per_epoch: int | None = None,
        verbose: int = 0,
        initial_lr: float | None = None,
    ) -> None:
        super().__init__(self._fraction, 0, warmup_epochs, False, momentum_correction, steps_per_epoch, initial_lr)
        self.warmup_epochs = warmup_epochs
        self.verbose = verbose

    def _fraction(self, epoch: float) -> float:
        progress = min((epoch + 1 / self._batches) / self.warmup_epochs, 1)  # the last batch has the full rate
        return (1 + progress * (size() - 1)) / size()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        super().on_epoch_end(epoch, logs)
        if self.verbose and epoch + 1 == math.ceil(self.warmup_epochs) and rank() == 0:
            print(f"\nThe warm-up has ended with epoch {epoch + 1}, at a learning rate of {self._rate:g}.")
