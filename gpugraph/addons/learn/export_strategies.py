"""What an Experiment exports."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from gpugraph.addons.estimator import estimator as core
from gpugraph.addons.estimator.receivers import build_parsing_serving_input_receiver_fn
from gpugraph.addons.estimator.saved_models import keep_newest
from gpugraph.addons.estimator.types import EvalResult, call_with_declared, check_positive
from gpugraph.addons.feature_column.base import FeatureColumn
from gpugraph.addons.feature_column.contrib_models import create_feature_spec_for_parsing
from gpugraph.addons.learn.estimator import Estimator
from gpugraph.addons.learn.serving import build_parsing_serving_input_fn
from gpugraph.formats.errors import FilePath


class ExportStrategy(NamedTuple):
    """The name of a directory under `export`, and the function that writes a model there.

    That takes the Estimator and the path, and any of `checkpoint_path`, `eval_result` and `strip_default_attrs`.
    """

    name: str
    export_fn: Callable[..., bytes]
    strip_default_attrs: bool | None = None

    def export(
        self,
        estimator: core.Estimator | Estimator,
        export_path: FilePath,
        checkpoint_path: FilePath | None = None,
        eval_result: EvalResult | None = None,
    ) -> bytes:
        """Export a checkpoint, by default the newest, and return the new directory."""
        return call_with_declared(
            functools.partial(self.export_fn, estimator, export_path),
            checkpoint_path=checkpoint_path,
            eval_result=eval_result,
            strip_default_attrs=bool(self.strip_default_attrs),
        )


def make_export_strategy(
    serving_input_fn: Callable[[], Any],
    default_output_alternative_key: str | None = None,
    assets_extra: Mapping[str, FilePath] | None = None,
    as_text: bool = False,
    exports_to_keep: int | None = 5,
    strip_default_attrs: bool | None = None,
) -> ExportStrategy:
    """Writes SavedModels under `export/Servo`, and keeps the newest. The input function suits the Estimator's kind."""
    check_positive("exports_to_keep", exports_to_keep)

    def export_fn(
        estimator: core.Estimator | Estimator,
        export_dir_base: FilePath,
        checkpoint_path: FilePath | None = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        options: dict[str, Any] = {"assets_extra": assets_extra, "as_text": as_text, "checkpoint_path": checkpoint_path}
        if default_output_alternative_key is not None:
            if isinstance(estimator, core.Estimator):
                raise ValueError("A tf.estimator.Estimator has no default_output_alternative_key to choose.")
            options["default_output_alternative_key"] = default_output_alternative_key
        path = estimator.export_savedmodel(
            export_dir_base, serving_input_fn, strip_default_attrs=strip_default_attrs, **options
        )
        keep_newest(export_dir_base, exports_to_keep)
        return path

    return ExportStrategy("Servo", export_fn, strip_default_attrs)


def make_parsing_export_strategy(
    feature_columns: Iterable[FeatureColumn],
    default_output_alternative_key: str | None = None,
    assets_extra: Mapping[str, FilePath] | None = None,
    as_text: bool = False,
    exports_to_keep: int | None = 5,
    target_core: bool = False,
    strip_default_attrs: bool | None = None,
) -> ExportStrategy:
    """`make_export_strategy` for serialized examples. `target_core` says that the Estimator is `tf.estimator`'s."""
    build = build_parsing_serving_input_receiver_fn if target_core else build_parsing_serving_input_fn
    options = default_output_alternative_key, assets_extra, as_text, exports_to_keep, strip_default_attrs
    return make_export_strategy(build(create_feature_spec_for_parsing(feature_columns)), *options)
