"""A task's gRPC server, with its two services."""

from __future__ import annotations

import atexit
import ipaddress
import logging
import socket
import threading

from gpugraph.cluster.master import Master
from gpugraph.cluster.roster import Task, addresses_in
from gpugraph.cluster.settings import INSECURE, Settings
from gpugraph.cluster.transport import host_and_port, open_server
from gpugraph.cluster.worker import Worker
from gpugraph.session.targets import GRPC, TARGETS, Target

_log = logging.getLogger("tensorflow")


class Listener:
    """It takes its port at once, and answers from `start` on, for as long as the process lives."""

    def __init__(self, state: Target, address: str) -> None:
        self._settings = Settings()
        self._server, port = open_server(address, self._settings)
        host, _ = host_and_port(address)
        self.target = f"{GRPC}{host}:{port}"
        self._task = Task.of(state.server_def)
        self.worker = Worker(state, self._settings)
        self._server.add_generic_rpc_handlers([self.worker.handler(), Master(self.target).handler()])
        self._stopped = threading.Event()
        self._reaper = threading.Thread(target=self._reap, name="gpugraph-leases", daemon=True)
        self._starting = threading.Lock()
        others = {each.rpartition(":")[0] for each in addresses_in(state.server_def.cluster).values()} - {host}
        if others and _is_name_of_loopback(host):
            _log.warning("On this host, %s stands for loopback, so other hosts cannot reach %s.", host, self._task)

    def start(self) -> None:
        with self._starting:
            if self._reaper.ident is not None:
                return
            self._server.start()
            self._reaper.start()  # which also keeps the server from being collected
            atexit.register(self.worker.finish_replies)
        if self._settings.is_insecure:
            _log.warning("%s is set: anyone who can reach %s can read and write your files.", INSECURE, self.target)
        _log.info("%s listens on %s", self._task, self.target)

    def stop(self) -> None:
        """Break all connections, and give up the port."""
        TARGETS.pop(self.target, None)
        atexit.unregister(self.worker.finish_replies)
        self._stopped.set()
        stopping = self._server.stop(grace=None)
        self.worker.free_sessions(None)
        stopping.wait()

    def _reap(self) -> None:
        while not self._stopped.wait(self._settings.lease / 10):
            self.worker.free_sessions(self._settings.lease)


def _is_name_of_loopback(host: str) -> bool:
    """Debian, for one, gives a machine's own name the address 127.0.1.1."""
    try:
        address = socket.gethostbyname(host)
    except OSError:
        return False
    return host not in ("localhost", address) and ipaddress.ip_address(address).is_loopback
