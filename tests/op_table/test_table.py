import numpy as np
import pytest

from gpugraph.devices.kernels.registry import KERNELS, Kernel
from gpugraph.framework.op_def import OP_DEFS
from tests.op_table import checks
from tests.op_table.case import family, family_names
from tests.op_table.record import ROOT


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


@pytest.mark.parametrize("family_name", family_names())
def test_compiled_tier_agrees_with_plain(family_name):
    checks.check_compiled([case for case in family(family_name).CASES if "compiled" not in case.limits])


def test_every_op_type_is_covered():
    uncovered = set(OP_DEFS)
    for name in family_names():
        for path, op_types in getattr(family(name), "COVERED_ELSEWHERE", {}).items():
            assert (ROOT / path).is_file()
            assert set(op_types.split()) <= set(OP_DEFS)
            uncovered -= set(op_types.split())
        with checks.tier("off"):
            for case in family(name).CASES:
                if not case.error:
                    uncovered -= {op.type for op in checks.built(case, case.dtypes[0]).graph.get_operations()}
    assert not uncovered, " ".join(sorted(uncovered))
