"""Hides the optimizers' shared bases from GPflow, which refuses one whose `__base__` is not `Optimizer` itself."""

import abc


class SharedBase(abc.ABCMeta):
    """The metaclass of a base that TensorFlow lacks. The classes built on it report the nearest one that it has."""

    @property  # type: ignore[misc]
    def __base__(cls) -> type:
        return next(base for base in cls.__mro__[1:] if not _is_shared(base))


def _is_shared(base: type) -> bool:
    is_direct = not any(isinstance(each, SharedBase) for each in base.__bases__)
    return isinstance(base, SharedBase) and (is_direct or base.__name__.startswith("_"))
