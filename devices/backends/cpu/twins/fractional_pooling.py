"""Twins of fractional pooling. See kernels/nn_extras/fractional_pooling.py."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

if TYPE_CHECKING:
    from ....kernels.nn_extras.fractional_pooling import Cells

CODE = TwinCode("fractional_pooling.c")


def _suits(cells: Cells, *arrays: np.ndarray) -> bool:
    fits = are_floats(*arrays) and arrays[0].dtype == np.float32 and math.prod(cells.shape[1:3]) < 2**31
    return fits and CODE.is_ready_for(math.prod(cells.shape))


def _filled(function: str, cells: Cells, result: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
    rows, columns = cells.spans
    CODE.call(function, *cells.shape, rows, rows.shape[1], columns, columns.shape[1], result, *map(dense, arrays))
    return result


@twin
def cell_maxima(xp: object, cells: Cells, x: np.ndarray) -> np.ndarray:
    """The pixels of a cell come in the order of its places."""
    if not _suits(cells, x):
        return NotImplemented
    return _filled("cell_maxima", cells, np.empty(cells.pooled_shape, np.float32), x)


@twin
def cell_means(xp: object, cells: Cells, x: np.ndarray) -> np.ndarray:
    """NumPy adds in the same order, unless an image has only one sum."""
    if not (math.prod(cells.pooled_shape[1:]) > 1 and _suits(cells, x)):
        return NotImplemented
    return _filled("cell_means", cells, np.zeros(cells.pooled_shape, np.float32), x)


@twin
def cell_maxima_gradient(xp: object, cells: Cells, x: np.ndarray, grad: np.ndarray) -> np.ndarray:
    """It finds each cell's winners anew."""
    if not _suits(cells, x, grad):
        return NotImplemented
    scratch = np.zeros(x.shape[3], np.float32), np.zeros(x.shape[3], np.int32)
    return _filled("cell_maxima_gradient", cells, np.zeros(cells.shape, np.float32), x, grad, *scratch)


@twin
def cell_means_gradient(xp: object, cells: Cells, grad: np.ndarray) -> np.ndarray:
    """The cells add their shares in turn."""
    if not _suits(cells, grad):
        return NotImplemented
    return _filled("cell_means_gradient", cells, np.zeros(cells.shape, np.float32), grad)
