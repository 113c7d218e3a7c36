import json
import sys

import pytest

import gpugraph as tf
from gpugraph.cli import main
from gpugraph.devices.backends import discovery
from gpugraph.python.client import device_lib

pytestmark = pytest.mark.host_cuda

H100, A100 = "Simulated H100", "Simulated A100"
LIST_GPUS = """
import json, os, sys
import gpugraph as tf
from gpugraph.devices import discovery
os.environ["CUDA_VISIBLE_DEVICES"] = sys.argv[1]
print(json.dumps([[gpu.info.name, gpu.info.nvml_index] for gpu in tf.Session()._runtime.accelerators]))
"""


FORKED = """
import os, sys
import gpugraph as tf
x = tf.placeholder(tf.float32, [])
inherited = tf.Session()
if child := os.fork():
    os.waitpid(child, 0)
    print(tf.test.is_gpu_available(), inherited.run(x + x, {x: 2}))
else:
    try:
        inherited.run(x + x, {x: 1})
    except tf.errors.FailedPreconditionError as error:
        print("forked child" in error.message)
    inherited.close()
    print([each.device_type for each in tf.Session().list_devices()], tf.Session().run(x + x, {x: 1}), flush=True)
    os._exit(0)
"""


@pytest.fixture
def new_inventory(monkeypatch):
    monkeypatch.setattr(discovery, "_take_inventory", discovery.functools.cache(discovery._take_inventory.__wrapped__))


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def names(**options):
    with tf.Session(config=tf.ConfigProto(**options)) as sess:
        return [each.physical_device_desc.split(", ")[1].removeprefix("name: ") for each in sess.list_devices()[1:]]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("1,0", [[A100, 0], [H100, 1]]), ("GPU-5b84", [[A100, 0]]), ("0,-1,1", [[H100, 1]]), ("7", [])],
)
def test_cuda_visible_devices_may_be_set_after_the_import(run_on_host_cuda, setting, expected):
    done = run_on_host_cuda("--devices", 2, "-c", LIST_GPUS, setting)
    assert (json.loads(done.stdout), done.stderr) == (expected, "")


def test_a_broken_toolkit_means_the_cpu_and_one_warning(cp, monkeypatch, new_inventory, caplog):
    monkeypatch.setattr(cp, "ones", raising(RuntimeError("Failed to find CUDA headers")))
    assert names() == names() == []
    (warning,) = caplog.messages
    assert "Failed to find CUDA headers" in warning
    assert "pip install 'cupy-cuda13x[ctk]" in warning


@pytest.mark.parametrize("has_cupy", [True, False])
def test_a_volta_gpu_under_a_new_driver_is_sent_to_cuda_12(cp, simulator, monkeypatch, new_inventory, caplog, has_cupy):
    monkeypatch.setattr(simulator.cards[0], "compute_capability", (7, 0))
    monkeypatch.setattr(cp, "ones", raising(RuntimeError("invalid value for --gpu-architecture")))
    if not has_cupy:
        monkeypatch.setitem(sys.modules, "cupy.cuda", None)
    assert names() == []
    (warning,) = caplog.messages
    assert "pip install 'cupy-cuda12x[ctk]" in warning
    assert "uninstall" in warning


@pytest.mark.parametrize(
    "query", ["nvmlDeviceGetName", "nvmlDeviceGetMemoryInfo", "nvmlSystemGetDriverVersion", "nvmlInit", "import"]
)
def test_gpus_are_used_however_nvml_fails(monkeypatch, new_inventory, caplog, query):
    if query == "import":
        monkeypatch.setitem(sys.modules, "pynvml", None)
    else:  # as under WSL2, with driver 555
        monkeypatch.setattr(f"pynvml.{query}", raising(UnicodeDecodeError("utf-8", b"\xf8", 0, 1, "invalid byte")))
    assert names() == [H100, A100]
    assert not caplog.messages


def test_a_forked_child_runs_on_the_cpu_and_is_told_why(run_on_host_cuda):
    done = run_on_host_cuda("-c", FORKED)
    assert done.stdout.splitlines() == ["True", "['CPU'] 2.0", "True 4.0"], done.stderr
    assert done.stderr.count("forked after") == 1


def test_options_choose_the_gpus():
    assert names() == [H100, A100]
    assert names(device_count={"GPU": 1}) == [H100]
    assert names(gpu_options={"visible_device_list": "1, 0"}) == [A100, H100]
    assert names(device_count={"GPU": 0}, gpu_options={"visible_device_list": "9"}) == []


@pytest.mark.parametrize(
    ("gpu_options", "problem"),
    [
        ({"visible_device_list": "x"}, "Could not parse"),
        ({"visible_device_list": "2"}, "invalid GPU id"),
        ({"visible_device_list": "0,0"}, "duplicate"),
        ({"per_process_gpu_memory_fraction": 1.5}, "from 0 to 1"),
    ],
)
def test_bad_options_are_refused(gpu_options, problem):
    with pytest.raises(tf.errors.InvalidArgumentError, match=problem):
        names(gpu_options=gpu_options)


def test_asking_reserves_nothing(simulator, no_open_sessions):
    first = device_lib.list_local_devices()[1]
    description = "device: 0, name: Simulated H100, pci bus id: 0000:af:00.0, compute capability: 9.0"
    assert (first.name, first.physical_device_desc, first.memory_limit) == ("/device:GPU:0", description, 799 << 20)
    assert tf.test.gpu_device_name() == "/device:GPU:0"
    assert [tf.test.is_gpu_available(True, least) for least in ((9, 0), (9, 1))] == [True, False]
    assert simulator.cards[0].allocated < 1 << 20


def test_the_table(capsys):
    assert main(["devices"]) == 0
    row = capsys.readouterr().out.splitlines()[3].split()
    assert row[:5] + row[-3:] == ["/device:GPU:1", "Simulated", "A100", "1024", "MiB", "8.0", "0000:3B:00.0", "0"]


@pytest.mark.gpu
def test_the_self_test(no_open_sessions, capsys):
    assert main(["selftest", "--require-gpu"]) == 0, capsys.readouterr().out


def test_the_self_test_passes_where_nvml_has_no_memory_figures(monkeypatch, new_inventory, no_open_sessions, capsys):
    import pynvml

    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", raising(pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)))
    status, output = main(["selftest", "--require-gpu"]), capsys.readouterr().out
    assert (status, output.count(" skipped ")) == (0, 2), output
