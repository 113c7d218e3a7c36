"""Lets programs look up TensorFlow's version among the installed packages, although it is not installed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpugraph.platform.version import VERSION

DISTRIBUTIONS = ("tensorflow", "tensorflow-gpu", "tensorflow-cpu")

_LOCATION = Path(__file__).parents[2]


def metadata_of(name: str, version: str) -> str:
    """The METADATA file of a package that stands in for one of TensorFlow's."""
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: Stands in for TensorFlow; see gpugraph\n"


class _DistributionFinder:
    """Answers `importlib.metadata` when it asks by name. A list of all that is installed stays true."""

    def find_spec(self, *args: object) -> None:
        """It finds no modules."""

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        name = (getattr(context, "name", None) or "").lower().replace("_", "-")
        if name in DISTRIBUTIONS:
            from importlib.metadata import Distribution

            class StandIn(Distribution):
                def read_text(self, filename: str) -> str | None:
                    return metadata_of(name, VERSION) if filename == "METADATA" else None

                def locate_file(self, path: Any) -> Path:
                    return _LOCATION / str(path)

            yield StandIn()


def answer_metadata() -> None:
    """Makes `importlib.metadata.version("tensorflow")` give `tf.__version__`."""
    sys.meta_path.insert(0, _DistributionFinder())


def with_tensorflow(working_set: Any) -> Any:
    """The same for `pkg_resources`. A stand-in from `gpugraph pip install` is kept, since its project may pin it."""
    resources = sys.modules["pkg_resources"]
    for name in DISTRIBUTIONS:
        if not getattr(working_set.by_key.get(name), "version", "").startswith("1."):
            stand_in = resources.Distribution(str(_LOCATION), resources.empty_provider, name, VERSION)
            working_set.add(stand_in, insert=False, replace=True)
    return working_set
