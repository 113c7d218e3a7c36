"""Levels of CPU, and the libraries that are built ahead for them."""

import ctypes

import pytest

from gpugraph.devices.backends.cpu import library, native, toolchain

needs_compiler = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
AVX2 = "sse2 popcnt fma f16c avx2 bmi2"


@pytest.mark.skipif(len(toolchain.LEVELS) == 1, reason="needs x86-64")
@pytest.mark.parametrize(
    ("features", "best"),
    [
        ("sse2 avx fma", "baseline"),
        (AVX2, "avx2"),
        (f"{AVX2} avx512f", "avx2"),
        (f"{AVX2} avx512f avx512bw avx512dq avx512vl", "avx512"),
    ],
)
def test_the_level_is_the_best_whose_features_are_all_there(features, best, monkeypatch, tmp_path):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: {features}\n")
    monkeypatch.setattr(toolchain, "_CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(toolchain, "_supported_levels", toolchain._supported_levels.__wrapped__)
    monkeypatch.delenv("GPUGRAPH_CPU_LEVEL", raising=False)
    assert toolchain.current_level().name == best


def test_a_level_can_be_chosen(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_CPU_LEVEL", "baseline")
    assert toolchain.current_level() == toolchain.LEVELS[0]
    monkeypatch.setenv("GPUGRAPH_CPU_LEVEL", "avx3")
    with pytest.raises(ValueError, match="GPUGRAPH_CPU_LEVEL is 'avx3'; on this machine it must be baseline"):
        toolchain.current_level()


def test_a_wheel_has_every_file_that_a_statement_needs():
    units = toolchain.all_units()
    assert {unit.file for unit in units} >= {*native._FILES.values(), library.INTERPRETER.file}
    assert {library.RUNTIME, toolchain.Unit("gemm.c", "float32"), toolchain.Unit("gemm.c", "float64")} <= set(units)


@pytest.fixture
def no_compiler(monkeypatch, tmp_path):
    """Gives the compiler, and leaves none."""
    compiler = toolchain.find_compiler()
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(toolchain, "PREBUILT", tmp_path)
    monkeypatch.setattr(library, "LIBRARIES", {})
    return compiler


@needs_compiler
def test_a_prebuilt_runtime_needs_no_compiler(no_compiler, tmp_path):
    assert library.current_library() is None
    toolchain.prebuild(tmp_path, no_compiler, [toolchain.current_level()], [library.RUNTIME])
    assert isinstance(library.current_library().files[library.RUNTIME], ctypes.PyDLL)


def test_one_that_cannot_be_loaded_is_passed_over(no_compiler, tmp_path, fallbacks):
    path = library.RUNTIME.path(tmp_path, toolchain.current_level())
    path.parent.mkdir()
    path.write_text("for another machine")
    assert library.current_library() is None
    assert [each.cause.name for each in fallbacks] == ["NOT_PREBUILT"]
