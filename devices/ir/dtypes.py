"""What passes need to know of the dtypes that are not NumPy's own numbers."""

import numpy as np


def is_host_type(dtype: np.dtype) -> bool:
    """Whether only the host can hold it: strings and handles, which are objects, and quantized numbers, records."""
    return dtype.hasobject or dtype.names is not None


def is_bfloat16(dtype: object) -> bool:
    """Whether it is that dtype, without importing the library that defines it."""
    return isinstance(dtype, np.dtype) and dtype.kind == "V" and dtype.name == "bfloat16"


def is_half(dtype: np.dtype) -> bool:
    """Whether it is float16 or bfloat16."""
    return dtype.itemsize == 2 and (dtype.kind == "f" or is_bfloat16(dtype))


def is_plain_data(array: np.ndarray) -> bool:
    """False for an array that holds a handle or a variant, which is a Python object of its own process."""
    return not array.dtype.hasobject or all(issubclass(kind, bytes) for kind in set(map(type, array.flat)))
