"""When a shape is traced, by a clock that the tests set."""

from types import SimpleNamespace

import pytest

from gpugraph.devices.specialize import hotness


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(hotness, "time", clock)
    monkeypatch.setattr(hotness, "_started", 0.0)
    monkeypatch.setattr(hotness, "_paused_seconds", 0.0)
    return clock


def test_a_short_script_waits_longer_than_a_long_one(clock):
    clock.now = 3
    assert not hotness.is_hot(runs=30, seconds=1.0, steps=2000)
    assert hotness.is_hot(runs=75, seconds=2.5, steps=2000)
    clock.now = 30
    assert hotness.is_hot(runs=30, seconds=1.0, steps=2000)


def test_a_shape_that_has_hardly_run_is_never_traced(clock):
    clock.now = 3600
    assert not hotness.is_hot(runs=2, seconds=100.0, steps=2000)
    assert not hotness.is_hot(runs=10, seconds=0.3, steps=2000)


def test_earlier_pauses_count(clock):
    with hotness.pausing():
        clock.now = 2
    clock.now = 30
    assert not hotness.is_hot(runs=30, seconds=1.0, steps=2000)
