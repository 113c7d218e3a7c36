"""Machines on which no GPU can be used."""

import sys

import pytest

import gpugraph as tf
from gpugraph.cli import main
from gpugraph.devices.backends import discovery
from gpugraph.devices.backends.cuda import probing
from tests.processes import python


@pytest.fixture
def machine(monkeypatch):
    """Gives the machine a driver, or none, and takes CuPy away."""

    def set_up(driver):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(
            discovery, "_take_inventory", discovery.functools.cache(discovery._take_inventory.__wrapped__)
        )
        monkeypatch.setattr(probing, "find_driver", lambda: driver)
        monkeypatch.setattr(probing, "may_have_cuda", lambda: False)
        monkeypatch.setitem(sys.modules, "cupy", None)
        monkeypatch.setitem(sys.modules, "cupy.cuda", None)

    return set_up


def test_importing_touches_neither_cupy_nor_the_driver(tmp_path):
    code = "import sys, gpugraph; gpugraph.constant(1); print({'cupy', 'pynvml', 'cuda'} & set(sys.modules))"
    assert python("-c", code, cwd=tmp_path).stdout == "set()\n"


def test_no_driver_means_the_cpu_without_a_word(machine, caplog, capsys):
    machine(None)
    assert [each.device_type for each in tf.Session().list_devices()] == ["CPU"]
    assert not caplog.records
    assert main(["devices"]) == 0
    assert capsys.readouterr().out.endswith("No NVIDIA driver was found.\n")


@pytest.mark.parametrize(("cuda", "remedy"), [(13, "cupy-cuda13x"), (12, "cupy-cuda12x"), (11, "too old")])
def test_a_gpu_that_cannot_be_used_is_explained_once(machine, caplog, capsys, cuda, remedy):
    machine(probing.Driver("1.0", cuda, ("Some GPU",)))
    for _ in range(2):
        with tf.Session() as sess:
            assert sess.run(tf.constant(1)) == 1
    (warning,) = caplog.messages
    assert warning.startswith("Some GPU cannot be used: CuPy is not installed.")
    assert remedy in warning
    main(["devices"])
    assert remedy in capsys.readouterr().out


@pytest.mark.parametrize(
    ("capabilities", "remedy"),
    [
        ([(6, 1)], "cupy-cuda12x"),
        ([(9, 0), (7, 0)], "cupy-cuda12x"),
        ([(7, 5)], "cupy-cuda13x"),
        ([(3, 5), (8, 0)], "cupy-cuda13x"),
        ([(3, 5)], "5.0 or more"),
    ],
)
def test_the_wheel_that_is_advised_suits_the_oldest_gpu(machine, caplog, capabilities, remedy):
    machine(probing.Driver("580.1", 13, ("Some GPU",) * len(capabilities), tuple(capabilities)))
    assert not tf.test.is_gpu_available()
    (warning,) = caplog.messages
    assert remedy in warning
    assert ("uninstall" in warning) == (remedy == "cupy-cuda12x")


def test_an_array_on_a_gpu_cannot_be_fed_without_cupy(machine, monkeypatch):
    machine(None)
    monkeypatch.delitem(sys.modules, "gpugraph.devices.backends.cuda.foreign", raising=False)
    x, on_gpu = tf.placeholder(tf.float32), type("Tensor", (), {"__cuda_array_interface__": {}})()
    with tf.Session() as sess, pytest.raises(TypeError, match="it is on a GPU, and CuPy cannot be imported"):
        sess.run(x + 1, {x: on_gpu})


@pytest.mark.parametrize("setting", ["", "-1"])
def test_hidden_gpus_are_not_missed(machine, monkeypatch, caplog, setting):
    machine(probing.Driver("1.0", 13, ("Some GPU",)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert not tf.test.is_gpu_available()
    assert not caplog.records


def test_the_self_test_says_when_it_tested_no_gpu(machine, capsys):
    machine(None)
    assert main(["selftest", "--require-gpu"]) == 1
    output = capsys.readouterr().out
    assert (output.count(" ok "), "FAILED" in output, "No GPU was tested." in output) == (3, False, True)
