"""The base of Keras's callbacks, which libraries subclass and call from their own loops."""

from __future__ import annotations

from typing import Any, TypeAlias

Logs: TypeAlias = "dict[str, Any] | None"


class Callback:
    """Is told of each stage of training, testing and predicting. A subclass overrides those that it needs."""

    def __init__(self) -> None:
        self.validation_data = None
        self.model: Any = None

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.on_batch_end(batch, logs)

    def _at_batch(self, batch: int, logs: Logs = None) -> None:
        """Does nothing."""

    def _at_epoch(self, epoch: int, logs: Logs = None) -> None:
        """Does nothing."""

    def _at_stage(self, logs: Logs = None) -> None:
        """Does nothing."""

    on_batch_begin = on_test_batch_begin = on_predict_batch_begin = _at_batch
    on_batch_end = on_test_batch_end = on_predict_batch_end = _at_batch
    on_epoch_begin = on_epoch_end = _at_epoch
    on_train_begin = on_test_begin = on_predict_begin = _at_stage
    on_train_end = on_test_end = on_predict_end = _at_stage
