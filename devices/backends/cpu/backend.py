"""A CPU device."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...codegen.trace import Build, Trace
from ...kernels.host.evaluation import as_outputs
from ...kernels.xp import Namespace
from ...support.options import Options, switch_from_environment
from ...support.work import Costs
from ..base import Backend
from . import arrays
from . import strings as strings  # registers the CPU's own kernels
from . import twins as twins  # and its stand-ins for slow NumPy code

if TYPE_CHECKING:
    from ...kernels.nn.whole_convolution import Convolution


@functools.cache
def _keep_freed_memory() -> None:
    """glibc returns a run's temporaries to the system, and the next run pays a page fault for every 4 kB of them.

    It keeps twice the size of the largest block up to 32 MB that it has seen freed (mallopt(3)), so it is shown one.
    """
    np.empty(30 << 20, np.uint8)


class CpuBackend(Backend):
    """Runs kernels with NumPy."""

    kind = "CPU"
    xp = cast(Namespace, arrays)  # its functions take NumPy's arrays alone
    array_type = np.ndarray
    is_accelerator = False
    memory_limit = 256 << 20  # the figure that TF gives; it limits nothing
    has_jit = True
    costs = Costs(instruction=2e-6, element=3e-10, multiplication=2e-11)

    def __init__(self, index: int) -> None:
        super().__init__(index)
        _keep_freed_memory()
        self._has_compiled = False
        self._allows_winograd = switch_from_environment("GPUGRAPH_WINOGRAD", default=True)

    # The code generator is imported when a segment is first hot, which in a short program is never.
    @property
    def multiplies_views(self) -> bool:
        from .library import current_library

        return current_library() is not None

    @property
    def compiles_sizes(self) -> bool:
        return self.multiplies_views  # both take the native runtime

    def compiles_whole(self, convolution: Convolution) -> bool:
        from . import convolutions

        return self.multiplies_views and convolutions.has_own_code(convolution, self._allows_winograd)

    def as_outputs(self, result: Any) -> list[Any]:
        return as_outputs(result)

    def peak_bytes(self) -> int:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def compile(self, trace: Trace, options: Options) -> Build:
        from . import native

        self._has_compiled = True
        return native.build(trace, options)

    def close(self) -> None:
        if self._has_compiled:
            from . import native

            native.release_memory()
