"""What SciPy, Pillow, PyYAML, h5py, pandas, NetworkX and librosa had in 2019. None is imported before it is used."""

from __future__ import annotations

import functools
import importlib
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from gpugraph.patches.callers import is_program

Function = Callable[..., Any]

dense = property(lambda matrix: matrix.toarray())
conjugate_transpose = property(lambda matrix: matrix.T.conjugate())
whole_dataset = property(lambda dataset: dataset[()])


def __getattr__(name: str) -> object:
    if name not in ("librosa_output", "scipy_misc"):  # programs use these modules after importing only the package
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return importlib.import_module(name.replace("_", "."))


def getsize(font: Any, text: str) -> tuple[int, int]:
    """A font's `getsize`: the width of a line, and its height from the top of the font's ascent."""
    left, _, right, bottom = font.getbbox(text)
    return right - min(left, 0), bottom


def textsize(draw: Any, text: str, font: Any = None, spacing: int = 4) -> tuple[int, int]:
    """`ImageDraw.textsize`."""
    font = font or draw.getfont()
    lines = text.split("\n")
    if len(lines) == 1:
        return getsize(font, text)
    return max(getsize(font, line)[0] for line in lines), len(lines) * (getsize(font, "A")[1] + spacing) - spacing


def with_default_loader(load: Function) -> Function:
    """PyYAML 5 used FullLoader if none was given. That reads tuples, but builds no object of the file's choosing."""
    if int(sys.modules["yaml"].__version__.partition(".")[0]) < 6:
        return load

    @functools.wraps(load)
    def wrapper(stream: Any, Loader: type | None = None) -> Any:
        return load(stream, Loader or sys.modules["yaml"].FullLoader)

    return wrapper


class _DecodableText(str):
    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self.encode("utf-8", "surrogateescape").decode(encoding, errors)


class _EmptyArray(np.ndarray):
    def __bool__(self) -> bool:
        return False


def _is_for_program(caller: FrameType) -> bool:
    while caller.f_back and caller.f_globals.get("__name__", "").startswith(("h5py.", "collections.abc")):
        caller = caller.f_back  # `get`, `items` and `update` come through these
    return is_program(caller)


def with_fixed_length_bytes(set_attribute: Function) -> Function:
    """h5py 2 stored a list of bytes as strings of one length, which is the only form that Keras 2.2 reads back."""

    @functools.wraps(set_attribute)
    def wrapper(attributes: Any, name: str, value: Any) -> None:
        is_bytes = isinstance(value, list | tuple) and value and all(isinstance(each, bytes) for each in value)
        set_attribute(attributes, name, np.array(value) if is_bytes and _is_for_program(sys._getframe(1)) else value)

    return wrapper


def with_decodable_text(get_attribute: Function) -> Function:
    """h5py 2 gave bytes for an attribute that was written as bytes. Version 3 gives text, which here has `decode`.

    An empty list comes back as an array that is false, as in NumPy 1: Keras asks so of a layer's names of weights.
    """

    @functools.wraps(get_attribute)
    def wrapper(attributes: Any, name: str) -> Any:
        value = get_attribute(attributes, name)
        is_empty = isinstance(value, np.ndarray) and value.shape == (0,)
        is_text = isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype == object)
        if not ((is_text or is_empty) and _is_for_program(sys._getframe(1))):
            return value
        if is_empty:
            return value.view(_EmptyArray)
        if isinstance(value, str):
            return _DecodableText(value)
        for index in np.ndindex(value.shape):
            value[index] = _DecodableText(value[index]) if isinstance(value[index], str) else value[index]
        return value

    return wrapper


def as_matrix(table: Any, columns: Any = None) -> np.ndarray:
    """`DataFrame.as_matrix` and `Series.as_matrix`."""
    return np.array((table if columns is None else table.reindex(columns=columns)).values)


def to_numpy_matrix(*args: Any, **kwargs: Any) -> np.matrix:
    """`networkx.to_numpy_matrix`."""
    return np.asmatrix(sys.modules["networkx"].to_numpy_array(*args, **kwargs))


def to_scipy_sparse_matrix(*args: Any, **kwargs: Any) -> Any:
    """`networkx.to_scipy_sparse_matrix`, for which `*` is the product of matrices."""
    array = sys.modules["networkx"].to_scipy_sparse_array(*args, **kwargs)
    return getattr(sys.modules["scipy.sparse"], f"{array.format}_matrix")(array)


def write_wav(path: Any, y: np.ndarray, sr: int, norm: bool = False) -> None:
    """`librosa.output.write_wav`: floats, of one channel or of two in rows. `norm` scales them to a peak of 1."""
    util = importlib.import_module("librosa.util")
    util.valid_audio(np.ravel(y))
    samples = util.normalize(y, axis=None) if norm else y
    is_stereo = samples.ndim > 1 and len(samples) == 2
    importlib.import_module("scipy.io.wavfile").write(path, sr, samples.T if is_stereo else samples)
