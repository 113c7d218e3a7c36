"""Clusters whose tasks are all in this process. They still talk over gRPC, on loopback."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

import gpugraph as tf
from gpugraph.cluster import link
from gpugraph.session.targets import TARGETS

PATIENCE = 30
PS, PS1, WORKER, WORKER1 = "/job:ps/task:0", "/job:ps/task:1", "/job:worker/task:0", "/job:worker/task:1"


def free_addresses(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


class Cluster:
    def __init__(self, start=True, **jobs):
        addresses = iter(free_addresses(sum(jobs.values())))
        self.spec = {job: [next(addresses) for _ in range(count)] for job, count in jobs.items()}
        self.servers = {}
        self._sessions = []
        for job, count in jobs.items():
            for task in range(count if start else 0):
                self.start(job, task)

    def start(self, job, task=0):
        self.servers[job, task] = tf.train.Server(self.spec, job, task)

    def stop(self, job, task=0):
        self.servers.pop((job, task))._listener.stop()

    def target(self, job="worker", task=0):
        return f"grpc://{self.spec[job][task]}"

    def session(self, job="worker", task=0, graph=None, **config):
        self._sessions.append(tf.Session(self.target(job, task), graph, tf.ConfigProto(**config)))
        return self._sessions[-1]

    def outsider(self, job="worker", task=0, **config):
        """A Session like that of a process which has no Server."""
        with mock.patch.dict(TARGETS, clear=True):
            return self.session(job, task, **config)

    def sessions_on(self, job, task=0):
        return self.servers[job, task]._listener.worker._sessions

    def is_waiting_on(self, job, task=0):
        calls = [
            call for session in list(self.sessions_on(job, task).values()) for call in list(session.calls.values())
        ]
        return any(not call.is_done.wait(0.1) for call in calls)

    def close(self):
        for session in self._sessions:
            session.close()
        for task in list(self.servers):
            self.stop(*task)


@contextmanager
def recorded_calls():
    """For each request in the block: the task's address, what was asked, and the bytes of arrays out and back."""
    calls = []
    call = link.Link.call

    def recording(self, request, arrays=(), **options):
        reply, results = call(self, request, arrays, **options)
        sizes = [sum(each.nbytes for each in some) for some in (arrays, results)]
        if not request.HasField("touch"):  # which an earlier test's Session may still send
            calls.append((self.address, request.WhichOneof("action"), *sizes))
        return reply, results

    with mock.patch.object(link.Link, "call", recording):
        yield calls


class Relay:
    """Stands for the network between a client and a task, and fails on request."""

    def __init__(self, address):
        self.loses_next_reply = False
        self.is_silent = False
        self.losses = 0
        self._target = "127.0.0.1", int(address.rpartition(":")[2])
        self._sockets = [socket.create_server(("127.0.0.1", 0))]
        self.address = f"127.0.0.1:{self._sockets[0].getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._sockets[0].accept()
                far = socket.create_connection(self._target)
                self._sockets += near, far
                for ends in ((near, far, False), (far, near, True)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink, is_reply):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_reply and self.loses_next_reply and len(data) > 1000:  # less may be a ping
                    self.loses_next_reply = False
                    self.losses += 1
                    break
                if not self.is_silent:
                    sink.sendall(data)
        for each in () if self.is_silent else (source, sink):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
