"""The rules that hold the source tree together."""

import ast
import functools
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    "cli",
    "api",
    "patches",
    "addons",
    "platform",
    "distribute",
    "inputs",
    "networks",
    "training",
    "summaries",
    "functions",
    "cluster",
    "session",
    "lowering",
    "autodiff",
    "variables",
    "ops",
    "framework",
    "formats",
    "devices",
]
DEVICE_LAYERS = [
    "runtime",
    "jit",
    "interpreter",
    "backends",
    "collectives",
    "codegen",
    "passes",
    "kernels",
    "ir",
    "support",
]
SOURCES = [
    path
    for directory in ("gpugraph", "devices")
    for path in (ROOT / directory).rglob("*.py")
    if path.resolve() == path.absolute()
]


@functools.cache
def imports(path):
    return list(names_imported_by(path))


def names_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = package_of(path)
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from ([*start, *module, alias.name] for alias in node.names)


def package_of(path):
    parts = path.relative_to(ROOT).parts[:-1]
    return parts if parts[0] == "gpugraph" else ("gpugraph", *parts)


def test_imports_point_down():
    upward = [
        (str(path), ".".join(name))
        for path in SOURCES
        if len(package := package_of(path)) > 1
        for name in imports(path)
        if name[0] == "gpugraph" and len(name) > 1 and name[1] not in LAYERS[LAYERS.index(package[1]) :]
    ]
    assert not upward


def test_imports_point_down_in_the_device_layer():
    upward = [
        (str(path), ".".join(name))
        for path in SOURCES
        if package_of(path)[1:2] == ("devices",)
        for layer in package_of(path)[2:3]
        for name in imports(path)
        if name[:2] == ["gpugraph", "devices"] and name[2] not in DEVICE_LAYERS[DEVICE_LAYERS.index(layer) :]
    ]
    assert not upward


def test_the_layers_above_know_no_backend():
    # Shape rules share the kernels' arithmetic on sizes.
    modules = set(DEVICE_LAYERS) - {"kernels"}
    inside = [
        (str(path), ".".join(name))
        for path in SOURCES
        if package_of(path)[:2] != ("gpugraph", "devices")
        for name in imports(path)
        if name[:2] == ["gpugraph", "devices"] and modules.intersection(name[2:3])
    ]
    assert not inside


def test_only_the_cuda_backend_imports_gpu_libraries():
    users = {package_of(path) for path in SOURCES for name in imports(path) if name[0] in ("cupy", "cupyx", "pynvml")}
    assert users == {("gpugraph", "devices", "backends", "cuda")}


def test_importing_is_light_and_aliases_nothing():
    heavy = {"cupy", "pynvml", "tensorflow", "absl", "google.protobuf", "tqdm", "unittest", "PIL", "mpi4py", "grpc"}
    code = f"import sys, gpugraph; print(*{heavy!r} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
        == "\n"
    )


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    assert sorted(listed) == sorted({".".join(package_of(path)) for path in SOURCES})
