"""Clusters whose tasks are processes, each on a host of its own."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.cluster.support import free_addresses
from tests.hosts import Network

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "parameter_servers.py"


class Tasks(ExitStack):
    """Hosts for some servers and workers, with a key of their own. With `python`, that runs the tasks."""

    def __init__(self, servers=1, workers=2, megabits=None, python=None, **environment):
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.network = self.enter_context(Network(servers + workers, megabits))
        self.names = [("ps", task) for task in range(servers)] + [("worker", task) for task in range(workers)]
        self.hosts = dict(zip(self.names, self.network.hosts, strict=True))
        self.spec = {"ps": [], "worker": []}
        for (job, _), host, free in zip(self.names, self.network.hosts, free_addresses(len(self.names)), strict=True):
            self.spec[job].append(f"{host.name}:{free.rpartition(':')[2]}")
        self.processes = {}
        self._runner = [python] if python else [sys.executable, "-m", "gpugraph"]
        self._environment = os.environ | {"XDG_CONFIG_HOME": str(self.directory), **environment}
        if python:
            self._environment.pop("PYTHONPATH", None)

    def start(self, name, arguments, **options):
        """Its errors go to its `log`, and so does its output unless that is asked for."""
        with self._log_path(name).open("a") as log:
            options = {"stdout": log, "stderr": log, "env": self._environment, "text": True} | options
            self.processes[name] = self.hosts[name].start([*self._runner, *arguments], cwd=ROOT, **options)
        return self.processes[name]

    def start_example(self, name, *arguments):
        addresses = ["--ps", ",".join(self.spec["ps"]), "--workers", ",".join(self.spec["worker"])]
        return self.start(name, [EXAMPLE, *addresses, "--job", name[0], "--task", name[1], *arguments])

    def log(self, name):
        return self._log_path(name).read_text()

    def _log_path(self, name):
        return self.directory / f"{name[0]}{name[1]}.log"
