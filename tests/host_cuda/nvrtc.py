"""Compiles CUDA C with the real NVRTC, which needs no GPU."""

from collections.abc import Sequence
from pathlib import Path

from .toolchain import cached

ARCHITECTURES = ("80", "90")


def compile_with_nvrtc(source: str, options: Sequence[str] = (), name_expressions: Sequence[str] = ()) -> None:
    """Compiles `source` as a RawModule would be, for sm_80 and sm_90, or raises CuPy's CompileException.

    Successes are cached by content. This works with or without the simulator.
    """
    import cupy
    from cupy.cuda import compiler

    flags = (*cupy._core.core.assemble_cupy_compiler_options(tuple(options)), "-ftz=true", "-default-device")

    def compile_all(marker: Path) -> None:
        for architecture in ARCHITECTURES:
            program = compiler._NVRTCProgram(source, "kernel.cu", name_expressions=name_expressions, method="cubin")
            program.compile((*flags, f"-arch=sm_{architecture}"))
        marker.touch()

    versions = (cupy.__version__, str(compiler._get_nvrtc_version()))
    cached([*versions, *ARCHITECTURES, source, *flags, *name_expressions], ".nvrtc", compile_all)
