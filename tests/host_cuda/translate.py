"""Turns a kernel of a CUDA source into a host library."""

import dataclasses
import functools
import re
from pathlib import Path

from .ledger import HostCudaError
from .toolchain import INCLUDE, build_kernel

_LANGUAGE = '#include "cuda_language.h"\n'
_COMPLEX = "#include <cupy/complex.cuh>\n"
_CUPY_HEADERS = "#include <cupy/carray.cuh>\n#include <cupy/atomics.cuh>\n#include <cupy/math_constants.h>\n"
_FLOAT16 = '#include "cupy/float16.cuh"\n'
_FLAGS = (
    "-O1",  # builds faster than -O0, since inlining leaves far fewer functions to emit
    *("-std=c++17", "-fconcepts", "-w", "-fpermissive", "-fPIC"),
    *("-fwrapv", "-fno-strict-aliasing", "-fsigned-char", "-ffp-contract=off", "-fno-math-errno"),
    # Generate no code that the kernel does not reach, and nothing that needs a C++ run-time library.
    *("-fwhole-program", "-fno-exceptions", "-fno-asynchronous-unwind-tables"),
    *("-fno-threadsafe-statics", "-fno-stack-protector"),
    "-mno-red-zone",  # for denormals.h
)
# A GPU faults on a misaligned vector load; the host would not.
_CHECKS = ("-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error")
_DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+(?:__align__\(\w+\)\s*)?([^;]+?)\s*\b(\w+)\s*\[\s*\]\s*;")
_DEVICE_VARIABLE = re.compile(r"^\s*(?:static\s+)?__device__\s+(?!const\b|constexpr\b)[\w\s*\[\]]+[;=](?![=(])", re.M)
_PLAIN_KERNEL = re.compile(r'^extern "C" __global__ void (?:__launch_bounds__\(\w+\) )?(\w+)\(', re.M)


@dataclasses.dataclass(frozen=True)
class Source:
    """A module as CuPy would hand it to NVRTC."""

    text: str
    options: tuple[str, ...]
    name_expressions: tuple[str, ...]

    @property
    def is_raw(self) -> bool:
        """Whether it is a RawKernel or RawModule, as opposed to a kernel that CuPy generates."""
        return not self.text.startswith(_COMPLEX + _CUPY_HEADERS)

    def build(self, name: str) -> tuple[Path, str]:
        """The library that exports kernel `name`, and the symbol. A raw module's plain kernels share one build."""
        if name in self._plain_kernels:
            return self._shared_library, f"host_cuda_kernel{self._plain_kernels.index(name)}"
        return self._library([name]), "host_cuda_kernel0"

    @functools.cached_property
    def _plain_kernels(self) -> list[str]:
        return _PLAIN_KERNEL.findall(self.text) if self.is_raw else []

    @functools.cached_property
    def _shared_library(self) -> Path:
        return self._library(self._plain_kernels)

    def _library(self, names: list[str]) -> Path:
        prelude, body = self._split()
        if self.is_raw and _DEVICE_VARIABLE.search(body):
            raise HostCudaError("__device__ variables are not emulated, since a kernel may be built on its own")
        body = _DYNAMIC_SHARED.sub(r"\1* \2 = (\1*)host_cuda::dynamic_shared;", body)
        text = f'{self._macros()}#line 1 "{names[0]}"\n{body}\n'
        for number, name in enumerate(names):
            # CUDA finds a kernel by its plain name only if that is not mangled.
            linkage = "" if name in self.name_expressions else f'extern "C" decltype({name}) {name};\n'
            text += f"{linkage}HOST_CUDA_EXPORT(host_cuda_kernel{number}, {name})\n"
        flags = [*_FLAGS, *(_CHECKS if self.is_raw else ()), *_cupy_flags()]
        return build_kernel(prelude, text, flags)

    def _split(self) -> tuple[str, str]:
        """The part to precompile, which has only the types in use since each adds to every build, and the rest."""
        if self.is_raw:
            return _LANGUAGE, self.text
        body = self.text.removeprefix(_COMPLEX + _CUPY_HEADERS)
        prelude = _LANGUAGE + (_COMPLEX if re.search("complex|thrust", body) else "") + _CUPY_HEADERS
        return prelude + (_FLOAT16 if _FLOAT16 in body else ""), body.replace(_FLOAT16, "")

    def _macros(self) -> str:
        macros = ""
        for option in self.options:
            if definition := re.fullmatch(r"(?:-D|--define-macro=)\s*(\w+)(?:=(.*))?", option):
                macros += f"#define {definition[1]} {'1' if definition[2] is None else definition[2]}\n"
            elif re.match("-I|-U|-+include|-+pre-include|-+undefine", option) and option not in _cupy_flags():
                raise HostCudaError(f"the compiler option {option} is not emulated")
        return macros


@functools.cache
def _cupy_flags() -> tuple[str, ...]:
    """Our headers, then CuPy's; and CuPy's version, so that it is part of the cache's key."""
    import cupy

    includes = [option for option in cupy._core.core.assemble_cupy_compiler_options(()) if option.startswith("-I")]
    return (f"-I{INCLUDE}", *includes, f"-DHOST_CUDA_CUPY_VERSION={cupy.__version__}")
