"""Runs a script, module or command on simulated devices. A recorded failure makes the exit status 1."""

import argparse
import runpy
import sys
from pathlib import Path

from .simulator import DEFAULT_MEMORY, install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.host_cuda", description=__doc__)
    parser.add_argument("--devices", type=int, choices=(1, 2), default=1)
    parser.add_argument("--memory", type=int, default=DEFAULT_MEMORY, help="bytes on each device")
    parser.add_argument("--peer-access", action="store_true", help="let kernels reach the other device's memory")
    parser.add_argument("--no-nvrtc", action="store_true", help="do not check raw kernels with NVRTC")
    parser.add_argument("--nccl", action="store_true", help="stand in for NCCL, between the ranks of an MPI job")
    parser.add_argument("--adverse", action="store_true", help="reverse the threads, and flush float32 denormals")
    parser.add_argument("--count-only", action="store_true", help="run no kernel or copy; results are zeros")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-m", dest="is_module", action="store_true", help="the program is a module's name")
    kind.add_argument("-c", dest="is_code", action="store_true", help="the program is Python code")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()

    simulator = install(
        options.devices,
        options.memory,
        peer_access=options.peer_access,
        check_with_nvrtc=not options.no_nvrtc,
        nccl=options.nccl,
        adverse=options.adverse,
        count_only=options.count_only,
    )
    sys.argv = ["-c" if options.is_code else options.program, *options.arguments]
    try:
        if options.is_code:
            exec(options.program, {"__name__": "__main__"})
        elif options.is_module:
            runpy.run_module(options.program, run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, str(Path(options.program).resolve().parent))
            runpy.run_path(options.program, run_name="__main__")
    finally:
        simulator.check()


if __name__ == "__main__":
    main()
