"""Calls input functions and model functions, and takes their results apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.addons.estimator.types import (
    ModelFn,
    Params,
    call_with_declared,
)
from gpugraph.framework.scopes import add_to_collection
from gpugraph.inputs.datasets.dataset import DatasetV2
from gpugraph.inputs.datasets.iterators import Iterator as DatasetIterator
from gpugraph.inputs.datasets.iterators import make_initializable_iterator
from gpugraph.platform.inspection import fn_args
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.session_run_hook import SessionRunHook

if TYPE_CHECKING:
    from gpugraph.addons.estimator.config import RunConfig

_MODEL_FN_PARAMETERS = ("features", "labels", "mode", "params", "config")


def check_model_fn(model_fn: ModelFn, params: Params | None) -> None:
    """Raise a ValueError unless an Estimator can call the function."""
    if not callable(model_fn):
        raise ValueError(f"model_fn must be a function, not {model_fn!r}.")
    declared = fn_args(model_fn)
    if "features" not in declared or set(declared) - {"self", *_MODEL_FN_PARAMETERS}:
        raise ValueError(f"model_fn takes `features` and any of {_MODEL_FN_PARAMETERS[1:]}, but it has {declared}.")
    if params is not None and "params" not in declared:
        raise ValueError("The Estimator was given params, but model_fn has no parameter `params` to take them.")


def call_model_fn(
    model_fn: ModelFn, features: Any, labels: Any, mode: str, params: Params | None, config: RunConfig | None
) -> Any:
    """Call a model function with the arguments that it declares."""
    if labels is not None and "labels" not in fn_args(model_fn):
        raise ValueError("input_fn gave labels, but model_fn has no parameter `labels` to take them.")
    return call_with_declared(model_fn, features=features, labels=labels, mode=mode, params=params, config=config)


def features_and_labels(inputs: Any) -> tuple[Any, Any]:
    """The two parts of one batch of input. The labels may be None."""
    if not isinstance(inputs, list | tuple):
        return inputs, None
    if len(inputs) != 2:
        raise ValueError(f"input_fn must give features, or features and labels, but it gave {len(inputs)} things.")
    return inputs[0], inputs[1]


def batches_of(inputs: Any, count: int, hooks: list[SessionRunHook]) -> list[tuple[Any, Any]]:
    """The features and labels of `count` consecutive batches. A dataset adds the hook that starts it to `hooks`."""
    if not isinstance(inputs, DatasetV2):
        if count > 1:
            raise ValueError(f"input_fn must return a tf.data.Dataset to feed {count} replicas, not {inputs!r}.")
        return [features_and_labels(inputs)]
    iterator = make_initializable_iterator(inputs)
    add_to_collection("iterators", iterator._iterator_resource)
    hooks.append(_StartIterator(iterator))
    return [features_and_labels(iterator.get_next()) for _ in range(count)]


class _StartIterator(SessionRunHook):
    def __init__(self, iterator: DatasetIterator) -> None:
        self._initializer = iterator.initializer

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        session.run(self._initializer)


def chosen_predictions(predictions: Any, keys: Sequence[str] | None) -> Any:
    """The predictions that have one of the keys; all, if there are no keys."""
    if not keys:
        return predictions
    if not isinstance(predictions, Mapping):
        raise ValueError("predict_keys needs a model whose predictions are a dict.")
    chosen = {key: value for key, value in predictions.items() if key in keys}
    if not chosen:
        raise ValueError(f"None of the predict_keys {keys} is among the model's predictions, {list(predictions)}.")
    return chosen


def examples_of(batch: Any) -> Iterable[Any]:
    """The rows of an array, or a dict for each row of a dict of arrays."""
    if not isinstance(batch, Mapping):
        return batch
    sizes = {key: np.shape(value)[:1] for key, value in batch.items()}
    if len(set(sizes.values())) > 1 or () in sizes.values():
        raise ValueError(
            f"The predictions cannot be split into examples, as their first dimensions are {sizes}. "
            "Pass yield_single_examples=False to get whole batches."
        )
    return (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
