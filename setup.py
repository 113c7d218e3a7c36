"""Builds the native runtime for each level of CPU, if there is a C compiler, and zips code that few programs import."""

import hashlib
import importlib.util
import logging
import shutil
import zipfile
from pathlib import Path
from types import ModuleType

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

CPU = Path("devices", "backends", "cpu")
# With its bytecode, unzipped code takes ten times the space, and the install must stay under 100 MB.
# By package: the files and packages in it that are zipped. Each process that imports a module compiles it anew.
PACKED = {
    "addons": "*",
    "api/_inner": "layout.py layout.txt raw_ops.txt",
    "cli": "*",
    "cluster": "*",
    "devices/backends/cuda": "*",
    "devices/kernels": "image nn_extras quantization recurrent signal uncommon",
    "ops": "quantization ragged signal",
    "ops/linalg": "operators",
    "platform": "assertions.py benchmarks.py debugger.py gradient_check.py library_internals.py stubs.py testing.py",
}
NEVER_PACKED = ("__init__.py", "probing.py", "runner.py")  # every program imports these


def load_toolchain() -> ModuleType:
    """The module by itself, since the package's dependencies are not installed yet."""
    spec = importlib.util.spec_from_file_location("toolchain", Path(__file__).parent / CPU / "toolchain.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


toolchain = load_toolchain()
COMPILER = toolchain.find_compiler()


class Build(build_py):
    """An editable install needs neither step: it builds the same libraries into the cache, as it needs them."""

    def run(self) -> None:
        if self.editable_mode:
            super().run()
            return
        root = Path(self.build_lib, "gpugraph")
        shutil.rmtree(root, ignore_errors=True)  # an earlier build has been packed
        super().run()
        for package, patterns in PACKED.items():
            pack(root / package, patterns.split())
        try:
            libraries = prebuilt(Path(self.get_finalized_command("build").build_temp))
        except toolchain.BuildError as error:
            logging.warning("gpugraph's native runtime is left out, so it will be slower with no compiler. %s", error)
        else:
            shutil.copytree(libraries, root / CPU / toolchain.PREBUILT.name)


def pack(package: Path, patterns: list[str]) -> None:
    """Move some of a package's code into an archive, and put that on the package's path."""
    entries = [each for pattern in patterns for each in sorted(package.glob(pattern)) if each.name not in NEVER_PACKED]
    with zipfile.ZipFile(package / "packed.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for entry in entries:
            if entry.is_dir():
                for path in sorted(filter(Path.is_file, entry.rglob("*"))):
                    archive.write(path, path.relative_to(package))
                shutil.rmtree(entry)
            elif entry.suffix == ".py" or entry.name in patterns:
                archive.write(entry, entry.name)
                entry.unlink()
    with (package / "__init__.py").open("a") as file:
        file.write('\n__path__.append(f"{__path__[0]}/packed.zip")  # added by setup.py\n')


def prebuilt(scratch: Path) -> Path:
    """A directory with the native runtime for every level, which an earlier build may have left. Raises BuildError."""
    if not COMPILER:
        raise toolchain.BuildError("It needs Linux and a C compiler.")
    identity = b"".join(toolchain.build_identity(COMPILER, level) for level in toolchain.LEVELS)
    directory = scratch / hashlib.sha256(identity).hexdigest()[:16]
    if not directory.exists():
        unfinished = directory.with_suffix(".unfinished")
        toolchain.prebuild(unfinished, COMPILER, toolchain.LEVELS, toolchain.all_units())
        unfinished.rename(directory)
    return directory


class NativeDistribution(Distribution):
    """Belongs to a platform if it has the native runtime."""

    def has_ext_modules(self) -> bool:
        return COMPILER is not None


class Wheel(bdist_wheel):
    """The libraries use only Python's stable ABI, through ctypes, so one wheel serves every version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(distclass=NativeDistribution, cmdclass={"build_py": Build, "bdist_wheel": Wheel})
