"""The parts of `distutils`, gone since Python 3.12, that programs use while they run."""

from __future__ import annotations

import functools
import os
import re
import shutil
from typing import Any


@functools.total_ordering
class _Version:
    version: Any
    _key: Any

    def __init__(self, vstring: str) -> None:
        self.vstring = vstring

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"{type(self).__name__} ('{self}')"

    def _key_of(self, other: object) -> Any:
        return type(self)(other)._key if isinstance(other, str) else getattr(other, "_key", None)

    def __eq__(self, other: object) -> bool:
        return bool(self._key == self._key_of(other))

    def __lt__(self, other: object) -> bool:
        return bool(self._key < self._key_of(other))


class LooseVersion(_Version):
    """A version that is compared by its runs of digits and of letters."""

    def __init__(self, vstring: str) -> None:
        super().__init__(vstring)
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        self.version = self._key = [int(part) if part.isdigit() else part for part in parts]


class StrictVersion(_Version):
    """Two or three numbers, and perhaps a pre-release such as `b2`."""

    def __init__(self, vstring: str) -> None:
        super().__init__(vstring)
        match = re.fullmatch(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", vstring)
        if match is None:
            raise ValueError(f"invalid version number '{vstring}'")
        self.version = tuple(int(part or 0) for part in match.groups()[:3])
        self.prerelease = (match[4], int(match[5])) if match[4] else None
        self._key = self.version, self.prerelease or ("final", 0)


def strtobool(val: str) -> int:
    """1 for a word that means yes, and 0 for one that means no."""
    for value, words in enumerate(["n no f false off 0", "y yes t true on 1"]):
        if val.lower() in words.split():
            return value
    raise ValueError(f"invalid truth value {val!r}")


def find_executable(executable: str, path: str | None = None) -> str | None:
    """The path of a program, in the current directory or on `path`."""
    return executable if os.path.isfile(executable) else shutil.which(executable, os.F_OK, path)


def copy_tree(src: str, dst: str) -> list[str]:
    """Copies a directory's contents into another, which may exist, and returns the files that were written."""
    copied: list[str] = []
    shutil.copytree(src, dst, copy_function=lambda *paths: copied.append(shutil.copy2(*paths)), dirs_exist_ok=True)
    return copied
