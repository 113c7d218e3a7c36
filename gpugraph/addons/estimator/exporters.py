"""What `train_and_evaluate` exports after each evaluation."""

from __future__ import annotations

import abc
import glob
import os
from collections.abc import Callable, Mapping

from gpugraph.addons.estimator.estimator import Estimator
from gpugraph.addons.estimator.receivers import ReceiverFn
from gpugraph.addons.estimator.results import results_in
from gpugraph.addons.estimator.saved_models import keep_newest
from gpugraph.addons.estimator.types import EvalResult, check_positive
from gpugraph.formats.errors import FilePath
from gpugraph.platform.inspection import fn_args


class Exporter(abc.ABC):
    """Is offered each evaluated checkpoint."""

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The name of its directory, under `export` in the model directory."""

    @abc.abstractmethod
    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str,
        eval_result: EvalResult,
        is_the_final_export: bool,
    ) -> bytes | None:
        """Export the checkpoint under `export_path` and return the new directory, or else return None."""


class LatestExporter(Exporter):
    """Exports every evaluated checkpoint, and keeps the newest `exports_to_keep` (all, if None)."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: ReceiverFn,
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        check_positive("exports_to_keep", exports_to_keep)
        self._name = name
        self._options = serving_input_receiver_fn, assets_extra, as_text
        self._exports_to_keep = exports_to_keep

    @property
    def name(self) -> str:
        return self._name

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str,
        eval_result: EvalResult,
        is_the_final_export: bool,
    ) -> bytes | None:
        if not self._wants(estimator, eval_result, is_the_final_export):
            return None
        exported = estimator.export_saved_model(export_path, *self._options, checkpoint_path)
        keep_newest(export_path, self._exports_to_keep)
        return exported

    def _wants(self, estimator: Estimator, result: EvalResult, is_final: bool) -> bool:
        return True


class FinalExporter(LatestExporter):
    """Exports once, when training has reached its `max_steps`."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: ReceiverFn,
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep=None)

    def _wants(self, estimator: Estimator, result: EvalResult, is_final: bool) -> bool:
        return is_final


def _loss_smaller(best_eval_result: EvalResult, current_eval_result: EvalResult) -> bool:
    return bool(current_eval_result["loss"] < best_eval_result["loss"])


class BestExporter(LatestExporter):
    """Exports a checkpoint that `compare_fn` finds better than all before it. By default that is a lower loss.

    A resumed job finds the earlier results in the model directory's files that match `event_file_pattern`.
    """

    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: ReceiverFn | None = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[..., bool] = _loss_smaller,
        assets_extra: Mapping[str, FilePath] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if serving_input_receiver_fn is None:
            raise ValueError("A BestExporter needs a serving_input_receiver_fn.")
        if not callable(compare_fn) or sorted(fn_args(compare_fn)) != ["best_eval_result", "current_eval_result"]:
            raise ValueError("compare_fn must have the two parameters best_eval_result and current_eval_result.")
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        self._event_file_pattern = event_file_pattern
        self._compare_fn = compare_fn
        self._model_dir: str | None = None
        self._best_eval_result: EvalResult | None = None

    def _wants(self, estimator: Estimator, result: EvalResult, is_final: bool) -> bool:
        if self._model_dir != estimator.model_dir:
            self._model_dir = estimator.model_dir
            self._best_eval_result = None
            pattern = self._event_file_pattern
            history = results_in(os.path.join(glob.escape(self._model_dir), pattern)) if pattern else {}
            history.pop(result.get("global_step", -1), None)  # it has just been written, and is not its own rival
            for step, earlier in history.items():
                self._is_new_best(earlier | {"global_step": step})
        return self._is_new_best(result)

    def _is_new_best(self, result: EvalResult) -> bool:
        best = self._best_eval_result
        if best is None or self._compare_fn(best_eval_result=best, current_eval_result=result):
            self._best_eval_result = result
        return self._best_eval_result is result
