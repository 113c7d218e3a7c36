"""What libraries built on TensorFlow use to lay out their own modules, and to find the files beside them."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = Path(__file__).parents[1]


class LazyLoader(ModuleType):
    """Stands for a module, and imports it when an attribute is first used."""

    def __init__(
        self, local_name: str, parent_module_globals: dict[str, Any], name: str, warning: str | None = None
    ) -> None:
        super().__init__(name)
        self._local_name = local_name
        self._parent_module_globals = parent_module_globals
        self._warning = warning

    def _load(self) -> ModuleType:
        from gpugraph.platform import logs

        module = self._parent_module_globals[self._local_name] = importlib.import_module(self.__name__)
        if self._warning:
            logs.get_logger().warning(self._warning)
            self._warning = None
        return module

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(), name)

    def __dir__(self) -> list[str]:
        return dir(self._load())


def make_all(module_name: str, doc_string_modules: Iterable[ModuleType] | None = None) -> list[str]:
    """Those of a module's names that a docstring has as `@@name`."""
    module = sys.modules[module_name]
    text = " ".join(each.__doc__ or "" for each in doc_string_modules or [module])
    return [name for name in dict.fromkeys(re.findall(r"@@(\w+)", text)) if name in vars(module)]


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Iterable[str] | None = None,
    doc_string_modules: Iterable[ModuleType] | None = None,
) -> None:
    """Deletes a module's public names, but for the allowed ones and those that a docstring has as `@@name`."""
    module = sys.modules[module_name]
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    for name in [name for name in vars(module) if not name.startswith("_") and name not in kept]:
        delattr(module, name)


def _callers_directory() -> str:
    return os.path.dirname(sys._getframe(2).f_code.co_filename)


def get_data_files_path() -> str:
    """The directory of the calling file."""
    return _callers_directory()


def get_path_to_datafile(path: str) -> str:
    """`path`, taken from the directory of the calling file."""
    return os.path.join(_callers_directory(), path)


def get_root_dir_with_all_resources() -> str:
    """The workspace in Bazel's `.runfiles` tree that holds the calling file; elsewhere, that file's directory."""
    directory = _callers_directory()
    workspaces = (each for each in (Path(directory), *Path(directory).parents) if each.parent.suffix == ".runfiles")
    return str(next(workspaces, directory))


def load_resource(path: str) -> bytes:
    """The contents of a file, whose path is absolute or taken from gpugraph's directory."""
    return (_PACKAGE / path).read_bytes()


def readahead_file_path(path: str, readahead: str = "128M") -> str:
    """`path`: the operating system reads ahead by itself."""
    return path
