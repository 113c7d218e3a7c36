"""Every row of the op table on a GPU, against TensorFlow's records, with soft placement off."""

import pytest

import gpugraph as tf
from gpugraph.devices.kernels import kernel_of
from gpugraph.devices.runtime.runtime import Runtime
from tests.op_table import checks
from tests.op_table.case import family, family_names

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]

ROWS = checks.rows(without="gpu")


@pytest.fixture
def config():
    return tf.ConfigProto(device_count={"GPU": 1}, gpu_options={"allow_growth": True})


@pytest.fixture(autouse=True)
def _numbers_stay_on_the_gpu(monkeypatch):
    """Rows ask for no device, since some have strings. So check where their instructions went."""
    compile_program, strays = Runtime.compile, set()

    def checked(runtime, program, **settings):
        executable = compile_program(runtime, program, **settings)
        for owner, instruction in executable.program.walk():
            values = instruction.inputs + instruction.outputs
            has_floats = any(owner.dtypes[value].kind in "fc" and owner.sizes[value] != 1 for value in values)
            is_excused = instruction.form.op in HOST_STEPS or any(owner.dtypes[value].hasobject for value in values)
            is_excused |= kernel_of(instruction).host_only  # test_host_only.py holds these to the manual's list
            # A predicate that follows from small feeds is computed on the host, to save a wait.
            if (
                has_floats
                and "CPU" in instruction.device
                and not (is_excused or any(each.guard for each in owner.instructions))
            ):
                strays.add(instruction.origin.type)
        return executable

    monkeypatch.setattr(Runtime, "compile", checked)
    yield
    assert not strays


HOST_STEPS = ("While", "Identity", "IdentityN", "Merge", "MergeIndex", "Copy")


@pytest.mark.parametrize(("family_name", "case"), ROWS)
def test_row(family_name, case, config):
    with checks.tier("off"):
        checks.check_row(family_name, case, config=config)


@pytest.mark.parametrize("family_name", family_names())
def test_graphs_agree_with_plain_cupy(family_name, config):
    checks.check_compiled(
        [case for case in family(family_name).CASES if not {"gpu", "compiled"} & set(case.limits)], config=config
    )


def test_few_rows_are_left_out():
    assert len(ROWS) >= 0.95 * len(checks.rows())
