"""Runs Python as an MPI job across hosts on this machine.

python -m tests.hosts --hosts 3 --megabits 1000 -- -m gpugraph examples/distributed.py
"""

import argparse
import sys

from tests.hosts import Network
from tests.hosts.mpi import start_job


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=3, help="each has one rank (default: 3)")
    parser.add_argument("--megabits", type=int, help="a second, on each link and each way (default: no limit)")
    parser.add_argument("--delay-ms", type=float, help="added to each packet (default: none)")
    parser.add_argument("arguments", nargs="+", help="for Python")
    args = parser.parse_args()
    with Network(args.hosts, args.megabits, args.delay_ms) as network:
        print(network, flush=True)
        return start_job(network, args.arguments, output=None).wait()


sys.exit(main())
