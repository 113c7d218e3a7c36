"""`tf.flags`: absl's flags, which parse themselves on first use and take the keywords of early TF1."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from absl import flags as _absl

_absl.disclaim_key_flags()  # so that --help lists a flag under the program that defined it

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


def _parse_once() -> None:
    if not _absl.FLAGS.is_parsed():
        _absl.FLAGS(sys.argv, known_only=True)


class _SelfParsingFlags(_absl.FlagValues):
    """A second face of absl's FLAGS. The two share all their state."""

    def __init__(self) -> None:
        object.__setattr__(self, "__dict__", vars(_absl.FLAGS))

    def __getattr__(self, name: str) -> Any:
        if name in self:
            _parse_once()
        return super().__getattr__(name)

    def flag_values_dict(self) -> dict[str, Any]:
        _parse_once()
        return super().flag_values_dict()

    def get_flag_value(self, name: str, default: Any) -> Any:
        _parse_once()
        return super().get_flag_value(name, default)

    def flags_into_string(self) -> str:
        _parse_once()
        return super().flags_into_string()


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def define_flag(*args: Any, **kwargs: Any) -> Any:
        return define(*args, **{_OLD_KEYWORDS.get(keyword, keyword): value for keyword, value in kwargs.items()})

    return define_flag


FLAGS = _SelfParsingFlags()
DEFINE_string = _with_old_keywords(_absl.DEFINE_string)
DEFINE_integer = _with_old_keywords(_absl.DEFINE_integer)
DEFINE_float = _with_old_keywords(_absl.DEFINE_float)
DEFINE_bool = DEFINE_boolean = _with_old_keywords(_absl.DEFINE_boolean)
