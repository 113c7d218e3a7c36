"""Builds the native runtime for each level of CPU, if there is a C compiler, and packs the add-on libraries."""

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
        super().run()
        if not self.editable_mode:
            pack(Path(self.build_lib, "gpugraph", "addons"))
            prebuild(Path(self.build_lib, "gpugraph", CPU, toolchain.PREBUILT.name))


def pack(addons: Path) -> None:
    """Move the add-ons into the archive that they are imported from. Unpacked, they take ten times the space."""
    with zipfile.ZipFile(addons / "packed.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(addons.rglob("*.py")):
            if path != addons / "__init__.py":
                archive.write(path, path.relative_to(addons))
                path.unlink()
    for directory in filter(Path.is_dir, list(addons.iterdir())):
        shutil.rmtree(directory)


def prebuild(directory: Path) -> None:
    """Build all of the native runtime, or say why there is none."""
    shutil.rmtree(directory, ignore_errors=True)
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
