"""The options of `tf.profiler.profile`, which are a dict."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any, Self

Options = dict[str, Any]


def _defaults(**changes: Any) -> Options:
    return {
        **dict.fromkeys(("min_bytes", "min_micros", "min_params", "min_float_ops", "min_occurrence"), 0),
        **{key: [".*"] for key in ("account_type_regexes", "start_name_regexes", "show_name_regexes")},
        **{key: [] for key in ("trim_name_regexes", "hide_name_regexes")},
        "max_depth": 10000,
        "order_by": "name",
        "account_displayed_op_only": True,
        "select": ["micros"],
        "step": -1,
        "output": "stdout",
        **changes,
    }


class ProfileOptionBuilder:
    """Changes some options, a call at a time."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        plain = _defaults(max_depth=100, account_displayed_op_only=False)
        self._options = plain if options is None else copy.deepcopy(dict(options))

    @staticmethod
    def trainable_variables_parameter() -> Options:
        """The options that count the elements of the trainable variables."""
        return _defaults(account_type_regexes=["_trainable_variables"], select=["params"])

    @staticmethod
    def float_operation() -> Options:
        """The options that count floating-point operations."""
        return _defaults(min_float_ops=1, order_by="float_ops", select=["float_ops"])

    @staticmethod
    def time_and_memory(
        min_micros: int = 1,
        min_bytes: int = 1,
        min_accelerator_micros: int = 0,
        min_cpu_micros: int = 0,
        min_peak_bytes: int = 0,
        min_residual_bytes: int = 0,
        min_output_bytes: int = 0,
    ) -> Options:
        """The options that show time and memory. `profile` refuses the part about memory."""
        builder = ProfileOptionBuilder(_defaults(order_by="micros", select=["micros", "bytes"]))
        builder.with_min_execution_time(min_micros, min_accelerator_micros, min_cpu_micros)
        return builder.with_min_memory(min_bytes, min_peak_bytes, min_residual_bytes, min_output_bytes).build()

    def build(self) -> Options:
        """The options."""
        return copy.deepcopy(self._options)

    def _with(self, **changes: Any) -> Self:
        self._options |= {key: value for key, value in changes.items() if value is not None}
        return self

    def with_max_depth(self, max_depth: int) -> Self:
        return self._with(max_depth=max_depth)

    def with_min_memory(
        self, min_bytes: int = 0, min_peak_bytes: int = 0, min_residual_bytes: int = 0, min_output_bytes: int = 0
    ) -> Self:
        self._with(min_bytes=min_bytes, min_peak_bytes=min_peak_bytes)
        return self._with(min_residual_bytes=min_residual_bytes, min_output_bytes=min_output_bytes)

    def with_min_execution_time(
        self, min_micros: int = 0, min_accelerator_micros: int = 0, min_cpu_micros: int = 0
    ) -> Self:
        self._with(min_micros=min_micros)
        return self._with(min_accelerator_micros=min_accelerator_micros, min_cpu_micros=min_cpu_micros)

    def with_min_parameters(self, min_params: int) -> Self:
        return self._with(min_params=min_params)

    def with_min_occurrence(self, min_occurrence: int) -> Self:
        return self._with(min_occurrence=min_occurrence)

    def with_min_float_operations(self, min_float_ops: int) -> Self:
        return self._with(min_float_ops=min_float_ops)

    def with_accounted_types(self, account_type_regexes: Iterable[str]) -> Self:
        """Count only the nodes whose op type, device or "_trainable_variables" matches."""
        return self._with(account_type_regexes=list(account_type_regexes))

    def with_node_names(
        self,
        start_name_regexes: list[str] | None = None,
        show_name_regexes: list[str] | None = None,
        hide_name_regexes: list[str] | None = None,
        trim_name_regexes: list[str] | None = None,
    ) -> Self:
        """Show the scopes from those that `start` matches down to those that `trim` does, if `show` and not `hide`."""
        self._with(start_name_regexes=start_name_regexes, show_name_regexes=show_name_regexes)
        return self._with(hide_name_regexes=hide_name_regexes, trim_name_regexes=trim_name_regexes)

    def account_displayed_op_only(self, is_true: bool) -> Self:
        """Whether the totals leave out the nodes that are not shown."""
        return self._with(account_displayed_op_only=is_true)

    def with_empty_output(self) -> Self:
        return self._with(output="none")

    def with_stdout_output(self) -> Self:
        return self._with(output="stdout")

    def with_file_output(self, outfile: str) -> Self:
        return self._with(output=f"file:outfile={outfile}")

    def with_timeline_output(self, timeline_file: str) -> Self:
        return self._with(output=f"timeline:outfile={timeline_file}")

    def with_pprof_output(self, pprof_file: str) -> Self:
        """`profile` refuses this form."""
        return self._with(output=f"pprof:outfile={pprof_file}")

    def order_by(self, attribute: str) -> Self:
        return self._with(order_by=attribute)

    def select(self, attributes: Iterable[str]) -> Self:
        """The columns, among "params", "float_ops" and "micros"."""
        return self._with(select=list(attributes))

    def with_step(self, step: int) -> Self:
        return self._with(step=step)


TRAINABLE_VARS_PARAMS_STAT_OPTIONS = ProfileOptionBuilder.trainable_variables_parameter()
FLOAT_OPS_OPTIONS = ProfileOptionBuilder.float_operation()
