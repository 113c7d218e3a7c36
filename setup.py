"""Builds the native runtime for each level of CPU, if there is a C compiler, and zips code that few programs import."""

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
# By package: the modules and packages in it that are zipped. They are compiled anew in each process that imports them.
PACKED = {
    "addons": "*",
    "cluster": "*",
    "devices/backends/cuda": "*",
    "devices/kernels": "image nn_extras quantization recurrent signal uncommon",
    "ops": "quantization ragged signal",
    "ops/linalg": "operators",
}
NEVER_PACKED = ("__init__.py", "probing.py")  # every program imports these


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
        shutil.rmtree(Path(self.build_lib, "gpugraph"), ignore_errors=True)  # an earlier build has been packed
        super().run()
        if not self.editable_mode:
            for package, patterns in PACKED.items():
                pack(Path(self.build_lib, "gpugraph", package), patterns.split())
            prebuild(Path(self.build_lib, "gpugraph", CPU, toolchain.PREBUILT.name))


def pack(package: Path, patterns: list[str]) -> None:
    """Move some of a package's code into an archive, and put that on the package's path."""
    entries = [each for pattern in patterns for each in sorted(package.glob(pattern)) if each.name not in NEVER_PACKED]
    with zipfile.ZipFile(package / "packed.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for entry in entries:
            if entry.is_dir():
                for path in sorted(filter(Path.is_file, entry.rglob("*"))):
                    archive.write(path, path.relative_to(package))
                shutil.rmtree(entry)
            elif entry.suffix == ".py":
                archive.write(entry, entry.name)
                entry.unlink()
    with (package / "__init__.py").open("a") as file:
        file.write('\n__path__.append(f"{__path__[0]}/packed.zip")  # added by setup.py\n')


def prebuild(directory: Path) -> None:
    """Build all of the native runtime, or say why there is none."""
    try:
        if not COMPILER:
            raise toolchain.BuildError("It needs Linux and a C compiler.")
        toolchain.prebuild(directory, COMPILER, toolchain.LEVELS, toolchain.all_units())
    except toolchain.BuildError as error:
        shutil.rmtree(directory, ignore_errors=True)
        logging.warning("gpugraph's native runtime is left out, so steps will be slower without a compiler. %s", error)


class NativeDistribution(Distribution):
    """Belongs to a platform if it has the native runtime."""

    def has_ext_modules(self) -> bool:
        return COMPILER is not None


class Wheel(bdist_wheel):
    """The libraries use only Python's stable ABI, through ctypes, so one wheel serves every version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(distclass=NativeDistribution, cmdclass={"build_py": Build, "bdist_wheel": Wheel})
