"""Gives the modules of `gpugraph.api` their other import names.

`gpugraph.nn` always imports `gpugraph.api.nn`; `tensorflow.nn` does once `install_as_tensorflow` has been called. An
alias is the very same module object, so nothing is ever loaded twice.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from gpugraph.api import _missing
from gpugraph.api._numpy_aliases import restore_numpy_aliases

_API = "gpugraph.api"
_FOREIGN_NAMES = {"tensorflow": _API, "horovod.tensorflow": "gpugraph.distribute"}


class _AliasLoader:
    def __init__(self, target: ModuleType) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for a throwaway module: the import system would overwrite the target's `__spec__`."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._target


class _AliasFinder:
    """Stands first on `sys.meta_path`, where it hides an installed TensorFlow and keeps aliases from loading files."""

    def __init__(self) -> None:
        self.as_tensorflow = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if self.as_tensorflow and name == "horovod":
            return ModuleSpec(name, None, is_package=True)
        module = self._aliased(name, path)
        if module is None:
            return None
        return ModuleSpec(name, _AliasLoader(module), is_package=hasattr(module, "__path__"))  # type: ignore[arg-type]

    def _aliased(self, name: str, path: Sequence[str] | None) -> ModuleType | None:
        if self.as_tensorflow and name in _FOREIGN_NAMES:
            return importlib.import_module(_FOREIGN_NAMES[name])
        parent_name, _, leaf = name.rpartition(".")
        parent = sys.modules.get(parent_name)
        home = getattr(parent, "__name__", "")
        if home.partition(".")[0] != "gpugraph":
            return None
        if home != parent_name:
            return importlib.import_module(f"{home}.{leaf}")
        is_public = home in ("gpugraph", _API) or home.startswith(f"{_API}.")
        if not is_public or self._is_file(name, path):
            return None
        if home == "gpugraph":
            return importlib.import_module(f"{_API}.{leaf}")
        if isinstance(module := getattr(parent, leaf, None), ModuleType):  # such as compat.v1
            return module
        raise _missing.missing_module(name)

    def _is_file(self, name: str, path: Sequence[str] | None) -> bool:
        others = (finder for finder in sys.meta_path if not isinstance(finder, _AliasFinder))
        return any(finder.find_spec(name, path) for finder in others if hasattr(finder, "find_spec"))


_FINDER = _AliasFinder()
sys.meta_path.insert(0, _FINDER)


def install_as_tensorflow() -> None:
    """Makes `import tensorflow`, and its submodules, give gpugraph in this process, even if TensorFlow is installed.

    It also brings back the NumPy names that TF1 programs use, such as `np.float`.
    """
    imported = sys.modules.get("tensorflow")
    if imported is not None and imported.__name__ != _API:
        raise RuntimeError(
            "TensorFlow itself is already imported. Call gpugraph.install_as_tensorflow() before the first "
            "`import tensorflow`; in a notebook, restart the kernel first."
        )
    _FINDER.as_tensorflow = True
    restore_numpy_aliases()


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext gpugraph`: calls `install_as_tensorflow`."""
    install_as_tensorflow()
