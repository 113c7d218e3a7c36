"""TensorFlow 2's `Variable`."""

from __future__ import annotations

from typing import Any

from gpugraph.variables import variable

_PARAMETERS = (
    *("initial_value", "trainable", "validate_shape", "caching_device", "name", "variable_def", "dtype"),
    *("import_scope", "constraint", "synchronization", "aggregation", "shape"),
)


class _AnyVariable(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*args, **kwargs)
        return variable.Variable(**dict(zip(_PARAMETERS[: len(args)], args, strict=True)), **kwargs, use_resource=True)

    def __instancecheck__(cls, instance: object) -> bool:
        return super().__instancecheck__(instance) or (cls is Variable and isinstance(instance, variable.Variable))


class Variable(metaclass=_AnyVariable):
    """Calling it makes a resource variable. Every variable counts as an instance."""
