"""NumPy as the kernels' namespace `xp`."""

from typing import cast

from ..xp import Namespace
from . import arrays

HOST_XP = cast(Namespace, arrays)  # its functions take NumPy's arrays alone, which a Protocol cannot say
