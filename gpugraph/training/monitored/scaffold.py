"""The ops that start, check and save a model, and their defaults."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, device, get_collection, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import group
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import boolean_mask
from gpugraph.ops.state.lookup import tables_initializer
from gpugraph.session.session import Session
from gpugraph.summaries.ops import merge_all
from gpugraph.training.saving.saver import Saver
from gpugraph.training.types import Runnable, Update
from gpugraph.variables import collections

_T = TypeVar("_T")
_log = logging.getLogger("tensorflow")


class Scaffold:
    """What a monitored session needs besides the model. `finalize` makes the parts that are not given.

    `init_op` and then `init_fn(scaffold, session)` run only when there is no checkpoint; `local_init_op` always runs.
    The two ready ops give the names of what has no value yet.
    """

    def __init__(
        self,
        init_op: Runnable | None = None,
        init_feed_dict: FeedDict | None = None,
        init_fn: Callable[[Scaffold, Session], Any] | None = None,
        ready_op: Runnable | None = None,
        ready_for_local_init_op: Runnable | None = None,
        local_init_op: Runnable | None = None,
        summary_op: TensorLike | list[TensorLike] | None = None,
        saver: Saver | None = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        if not (copy_from_scaffold is None or isinstance(copy_from_scaffold, Scaffold)):
            raise TypeError("copy_from_scaffold takes another tf.train.Scaffold, or None.")

        def chosen(given: _T | None, name: str) -> _T | None:
            return getattr(copy_from_scaffold, name, None) if given is None else given

        self.init_op = chosen(init_op, "init_op")
        self.init_feed_dict = chosen(init_feed_dict, "init_feed_dict")
        self._user_init_fn = chosen(init_fn, "_user_init_fn")
        self.ready_op = chosen(ready_op, "ready_op")
        self.ready_for_local_init_op = chosen(ready_for_local_init_op, "ready_for_local_init_op")
        self.local_init_op = chosen(local_init_op, "local_init_op")
        self.summary_op = chosen(summary_op, "summary_op")
        self.saver = chosen(saver, "saver")

    @property
    def init_fn(self) -> Callable[[Session], Any] | None:
        """The given `init_fn`, as a function of the Session alone."""
        return partial(self._user_init_fn, self) if self._user_init_fn else None

    def finalize(self) -> Scaffold:
        """Fill in the missing parts, and finalize the default graph."""
        defaults: tuple[tuple[str, str, Callable[[], Update | None]], ...] = (
            ("init_op", GraphKeys.INIT_OP, _init_op),
            ("ready_op", GraphKeys.READY_OP, _uninitialized),
            ("ready_for_local_init_op", GraphKeys.READY_FOR_LOCAL_INIT_OP, _uninitialized_globals),
            ("local_init_op", GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op),
            ("summary_op", GraphKeys.SUMMARY_OP, merge_all),
        )
        for name, key, make in defaults:
            if getattr(self, name) is None:
                setattr(self, name, self.get_or_default(name, key, make))
        if self.saver is None:
            self.saver = self.get_or_default("saver", GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True))
        self.saver.build()
        get_default_graph().finalize()
        _log.info("Graph was finalized.")
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], _T]) -> _T:
        """The one member of a collection; if it is empty, a new one, which is added to it."""
        members = get_collection(collection_key)
        if len(members) > 1:
            raise RuntimeError(
                f'The collection "{collection_key}" has several members. '
                f"Say which one to use: tf.train.Scaffold({arg_name}=...)."
            )
        if members:
            return members[0]
        made = default_constructor()
        if made is not None:
            add_to_collection(collection_key, made)
        return made

    @staticmethod
    def default_local_init_op() -> Operation:
        """An op that initializes the local variables, the tables and the local resources."""
        return group(
            collections.local_variables_initializer(), tables_initializer(), _create(GraphKeys.LOCAL_RESOURCES)
        )


def _create(resources_key: str) -> Operation:
    return group([resource.create for resource in get_collection(resources_key)], name="init")


def _init_op() -> Operation:
    return group(collections.global_variables_initializer(), _create(GraphKeys.RESOURCES))


def _uninitialized() -> Tensor:
    resources = get_collection(GraphKeys.RESOURCES) + get_collection(GraphKeys.LOCAL_RESOURCES)
    return concat([collections.report_uninitialized_variables(), _missing(resources)], 0)


def _uninitialized_globals() -> Tensor:
    variables = collections.report_uninitialized_variables(collections.global_variables())
    return concat([variables, _missing(get_collection(GraphKeys.RESOURCES))], 0)


def _missing(resources: list[Any]) -> Tensor:
    with name_scope("report_uninitialized_resources"), device("/cpu:0"):
        if not resources:
            return constant([], dtypes.string)
        is_missing = apply_op("LogicalNot", apply_op("Pack", [each.is_initialized for each in resources], name="stack"))
        return boolean_mask(constant([each.handle.name for each in resources]), is_missing)
