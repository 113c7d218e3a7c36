import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.codegen.recorder import Untraceable
from gpugraph.devices.jit.tracing import Tracer
from gpugraph.devices.kernels.registry import KERNELS, Kernel
from gpugraph.framework.op_def import OP_DEFS
from tests.op_table import checks
from tests.op_table.case import family, family_names
from tests.op_table.record import ROOT
from tests.processes import mpiexec, python


@pytest.fixture
def watched_kernels(monkeypatch):
    """Fail if a kernel that is not declared a view returns memory of an input."""
    bind, offenders = Kernel.bind, set()

    def watching_bind(self, xp, attrs):
        function = bind(self, xp, attrs)

        def watched(*inputs):
            result = function(*inputs)
            outputs = result if isinstance(result, list | tuple) else [result]
            arrays = [each for each in inputs if isinstance(each, np.ndarray)]
            if any(np.may_share_memory(y, x) for y in outputs if isinstance(y, np.ndarray) for x in arrays):
                offenders.update(name for name, each in KERNELS.items() if each is self)
            return result

        return function if self.view else watched

    monkeypatch.setattr(Kernel, "bind", watching_bind)
    yield
    assert not offenders, "these kernels returned an input's memory without view=True"


@pytest.mark.parametrize(("family_name", "case"), checks.rows())
def test_row(family_name, case, watched_kernels):
    with checks.tier("off"):
        ran = checks.check_row(family_name, case)
        if ("float64", True) in ran and "numeric" not in case.limits:
            checks.check_numeric_gradients(*ran["float64", True])
        if ran and "export" not in case.limits:
            checks.check_round_trip(*next(iter(ran.values())))


@pytest.mark.parametrize("family_name", checks.families(quick=("activations", "arrays", "elementwise", "state")))
def test_the_jit_agrees_with_the_interpreter(family_name):
    checks.check_compiled([case for case in family(family_name).CASES if "compiled" not in case.limits])


@pytest.mark.parametrize(
    ("error", "noticed"),
    [(NameError, NameError), (ValueError, tf.errors.UnknownError), (Untraceable, AssertionError)],
    ids=["bug", "false input error", "false refusal"],
)
def test_a_broken_tracer_is_noticed(error, noticed, monkeypatch):
    def broken(*arguments):
        raise error("broken on purpose")

    monkeypatch.setattr(Tracer, "follow", broken)
    with pytest.raises(noticed):
        checks.check_compiled(family("activations").CASES[:3])


def covered_elsewhere():
    for name in family_names():
        for path, op_types in getattr(family(name), "COVERED_ELSEWHERE", {}).items():
            marks = pytest.mark.mpi if "distribute" in path else pytest.mark.slow
            yield pytest.param(path, set(op_types.split()), id=path, marks=marks)


@pytest.mark.parametrize(("path", "op_types"), list(covered_elsewhere()))
def test_ops_without_a_row_run_where_they_are_said_to(path, op_types, tmp_path):
    command = "-m", "tests.op_table.op_log", tmp_path / "log", path
    done = mpiexec(2, *command) if "distribute" in path else python(*command, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not op_types - set((tmp_path / "log").read_text().split())


def test_every_op_type_is_covered():
    uncovered = set(OP_DEFS)
    for name in family_names():
        for op_types in getattr(family(name), "COVERED_ELSEWHERE", {}).values():
            assert set(op_types.split()) <= set(OP_DEFS)
            uncovered -= set(op_types.split())
        with checks.tier("off"):
            for case in family(name).CASES:
                if not case.error:
                    uncovered -= {op.type for op in checks.built(case, case.dtypes[0]).graph.get_operations()}
    assert not uncovered, " ".join(sorted(uncovered))
