import logging
import os
import signal

import pytest

import gpugraph as tf
from gpugraph.devices.support.fallbacks import LOGGER

# Every Program of every test is checked after each pass.
os.environ["GPUGRAPH_DEBUG"] = os.environ.get("GPUGRAPH_DEBUG", "") + ",verify"

QUICK = [
    "api",
    "autodiff",
    "devices/codegen",
    "devices/ir",
    "devices/passes",
    "framework",
    "lowering",
    "ops",
    "variables",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    directories = [config.rootpath / "tests" / name for name in QUICK]
    for item in items:
        is_heavy = any(map(item.get_closest_marker, ("slow", "gpu", "host_cuda", "mpi")))
        if not is_heavy and any(map(item.path.is_relative_to, directories)):
            item.add_marker(pytest.mark.quick)


@pytest.fixture(autouse=True, scope="session")
def child_processes_cache_their_bytecode(tmp_path_factory):
    """Without it, each of some hundred child processes would spend a second compiling the package."""
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()


@pytest.fixture(autouse=True)
def cpu_only_unless_marked(request, monkeypatch):
    if not (request.node.get_closest_marker("gpu") or request.node.get_closest_marker("host_cuda")):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def ctrl_c_raises():
    """A shell starts its background jobs with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def fallbacks(caplog, monkeypatch):
    """The log records, with their `cause` and `origin`, of the fallbacks so far."""
    records, handler = [], logging.Handler()
    handler.emit = records.append
    caplog.set_level(logging.INFO, LOGGER.name)
    monkeypatch.setattr(LOGGER, "handlers", [handler])
    return records


@pytest.fixture(params=[("off", None), ("always", None), ("always", "/no/compiler")], ids=["off", "c", "replay"])
def every_tier(request, monkeypatch):
    """Runs a test on the interpreter, on generated C and on the NumPy replay."""
    mode, compiler = request.param
    monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
    if compiler:
        monkeypatch.setenv("CC", compiler)


@pytest.fixture(scope="session")
def prebuilt_directory(tmp_path_factory):
    """The native runtime as a wheel has it, for this CPU alone. It comes from the cache, which other tests share."""
    from gpugraph.devices.backends.cpu import toolchain

    if (compiler := toolchain.find_compiler()) is None:
        pytest.skip("needs a C compiler")
    directory, level = tmp_path_factory.mktemp("prebuilt"), toolchain.current_level()
    (directory / level.name).mkdir()
    for unit in toolchain.all_units():
        toolchain.load(unit.source, compiler, level)
        unit.path(directory, level).write_bytes(toolchain._cached_path(unit.source, compiler, level).read_bytes())
    return directory


@pytest.fixture
def installed(prebuilt_directory, monkeypatch):
    """Runs a test as if from a wheel. With CC set to no program, its loops are then interpreted."""
    from gpugraph.devices.backends.cpu import library, toolchain

    monkeypatch.setattr(toolchain, "PREBUILT", prebuilt_directory)
    monkeypatch.setattr(library, "LIBRARIES", {})


@pytest.fixture
def sized_launches(installed, monkeypatch):
    """Compiles a segment for any size as soon as that can be done, and never for one. Lists the launches."""
    from gpugraph.devices.backends.cpu.native import _SizedLaunch
    from gpugraph.devices.jit.hotness import Hotness
    from gpugraph.devices.jit.segment import Segment

    launches, at = [], _SizedLaunch.at
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(Hotness, "is_hot", lambda *_: True)
    monkeypatch.setattr(Segment, "_is_hot", lambda *_: False)
    monkeypatch.setattr(_SizedLaunch, "at", lambda self, binding: launches.append(self) or at(self, binding))
    return launches


@pytest.fixture(params=["off", "always"])
def each_tier(request, monkeypatch):
    """Runs a test on the interpreter and on the JIT."""
    monkeypatch.setenv("GPUGRAPH_COMPILE", request.param)
