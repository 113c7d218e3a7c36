"""Every row of the op table on a GPU, against TensorFlow's records, with soft placement off."""

import pytest

import gpugraph as tf
from gpugraph.devices.kernels import KERNELS
from gpugraph.devices.passes.placement import all_steps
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
    """Rows ask for no device, since some have strings. So check where their steps went."""
    place, strays = Runtime._place, set()

    def checked(runtime, program):
        program = place(runtime, program)
        for owner, step in all_steps(program):
            values = step.inputs + step.outputs
            has_floats = any(owner.dtypes[value].kind in "fc" and owner.sizes[value] != 1 for value in values)
            is_excused = step.op in HOST_STEPS or any(owner.dtypes[value].hasobject for value in values)
            is_excused |= KERNELS[step.op].host_only  # test_host_only.py holds these to the manual's list
            # A predicate that follows from small feeds is computed on the host, to save a wait.
            if has_floats and "CPU" in step.device and not (is_excused or any(each.guard for each in owner.steps)):
                strays.add(step.origin.type)
        return program

    monkeypatch.setattr(Runtime, "_place", checked)
    yield
    assert not strays


HOST_STEPS = ("While", "Identity", "IdentityN", "Merge", "MergeIndex")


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
