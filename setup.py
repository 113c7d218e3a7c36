"""Packs most add-on libraries into one archive. Unpacked, with their bytecode, they take ten times the space."""

import shutil
import zipfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

PACKED = (
    *("canned", "cudnn_rnn", "distributions", "estimator", "feature_column", "framework", "graph_editor"),
    *("graph_tools", "keras", "opt", "profiler", "rnn", "seq2seq", "tf2", "training"),
)


class BuildPacked(build_py):
    """Replaces the directories of `PACKED` with the archive that `gpugraph.addons` imports from."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        addons = Path(self.build_lib, "gpugraph", "addons")
        with zipfile.ZipFile(addons / "packed.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name in PACKED:
                for path in sorted((addons / name).rglob("*.py")):
                    archive.write(path, path.relative_to(addons))
                shutil.rmtree(addons / name)


setup(cmdclass={"build_py": BuildPacked})
