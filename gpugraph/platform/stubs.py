"""`tf.test.StubOutForTesting`."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any
from unittest import mock


class StubOutForTesting:
    """Replaces attributes for the length of a test, and puts them back, last first."""

    def __init__(self) -> None:
        self._plain = contextlib.ExitStack()
        self._smart = contextlib.ExitStack()

    def __enter__(self) -> StubOutForTesting:
        return self

    def __exit__(self, *error: object) -> None:
        self.CleanUp()

    def __del__(self) -> None:
        self.CleanUp()

    def Set(self, parent: object, child_name: str, new_child: Any) -> None:
        """Replaces an attribute of a module, a class or an object."""
        self._plain.enter_context(mock.patch.object(parent, child_name, new_child))

    def SmartSet(self, obj: object, attr_name: str, new_attr: Any) -> None:
        """Replaces an attribute in the object or the class that defines it."""
        owners = obj.__mro__ if inspect.isclass(obj) else (obj, *type(obj).__mro__)
        owner = next((each for each in owners if attr_name in getattr(each, "__dict__", ())), obj)
        self._smart.enter_context(mock.patch.object(owner, attr_name, new_attr))

    def UnsetAll(self) -> None:
        """Undoes each `Set`."""
        self._plain.close()

    def SmartUnsetAll(self) -> None:
        """Undoes each `SmartSet`."""
        self._smart.close()

    def CleanUp(self) -> None:
        """Undoes everything."""
        self.SmartUnsetAll()
        self.UnsetAll()
