"""`python -m tests.op_table.op_log LOG PATH` runs a test file or a script, and lists in LOG the op types that ran."""

import runpy
import sys
from pathlib import Path

import pytest

from gpugraph.devices import OpFailed
from gpugraph.devices.runtime.executor import Executor

_FAILING = {"Abort", "BytesInUse"}  # on a CPU, these have run if they raise their error


def main(log, path):
    ran, make = set(), Executor.__init__

    def watching(executor, plan, jit):
        make(executor, plan, jit)
        run, op_types = executor.run, {node.type for node in plan.program.nodes.values()}

        def watched(feeds):
            try:
                results = run(feeds)
            except OpFailed as failure:
                ran.update({failure.origin.type} & _FAILING)
                raise
            ran.update(op_types)
            return results

        executor.run = watched

    Executor.__init__ = watching
    if Path(path).name.startswith("test_"):
        assert pytest.main(["-q", "-p", "no:cacheprovider", path]) == 0
    else:
        runpy.run_path(path, run_name="__main__")
    Path(log).write_text(" ".join(sorted(ran)))


if __name__ == "__main__":
    main(*sys.argv[1:])
