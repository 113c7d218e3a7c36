"""Starts an MPI job with a rank on each host, under MPICH or Open MPI."""

import functools
import os
import shutil
import subprocess
import sys

from tests.processes import ROOT


@functools.cache
def _mpiexec():
    """The program that MPIEXEC names, or else the one beside this Python or on the path."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return os.environ.get("MPIEXEC") or shutil.which("mpiexec", path=path)


@functools.cache
def is_open_mpi():
    return "Open MPI" in subprocess.check_output([_mpiexec(), "--version"], text=True)


def start_job(network, arguments, ranks_per_host=1, output=subprocess.PIPE, **environment):
    """The Popen of mpiexec, which runs Python with `arguments`. Its stderr goes with its stdout, as text."""
    hosts = ",".join(f"{host.name}:{ranks_per_host}" for host in network.hosts)
    if is_open_mpi():
        # The hosts share this machine's cores, and in their user namespace everyone is root.
        options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        remote = ["-H", hosts, "--prtemca", "plm_ssh_agent"]
    else:
        options = []
        remote = ["-hosts", hosts, "-launcher", "ssh", "-launcher-exec"]
    if network.is_isolated:
        options += [*remote, network.remote_shell]
    command = [_mpiexec(), *options, "-n", len(network.hosts) * ranks_per_host, sys.executable, *arguments]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
    return network.hosts[0].start(command, cwd=ROOT, env=environment, text=True, **streams)
