"""The names of `tensorflow.python.debug`, which programs import at the top and use only under a flag."""

from typing import Any

import numpy as np


class Debugger:
    """Stands for each of tfdbg's session wrappers and hooks. Making one raises NotImplementedError."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "gpugraph has no tfdbg. Run without the program's debug flag. To find a NaN, run "
            "tf.add_check_numerics_ops() with the step; to see a tensor, fetch it."
        )


def has_inf_or_nan(datum: object, tensor: np.ndarray | None) -> bool:
    """Whether an array of numbers holds an infinity or a NaN."""
    return isinstance(tensor, np.ndarray) and tensor.dtype.kind in "fc" and not np.isfinite(tensor).all()
