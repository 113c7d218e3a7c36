"""The hosts are as separate as other tests take them to be."""

import socket
import subprocess
import sys

import pytest

from tests.hosts import Network

pytestmark = pytest.mark.slow

SINK = """
import socket
server = socket.create_server(("", 7000))
print(flush=True)
while True:
    with server.accept()[0] as peer:
        while peer.recv(1 << 20):
            pass
"""
SEND = """
import socket
with socket.create_connection(("host0", 7000), timeout={timeout}) as peer:
    peer.sendall(bytes(1_000_000))
    peer.shutdown(socket.SHUT_WR)
    peer.recv(1)
"""


def send(host, timeout=30):
    return host.run([sys.executable, "-c", SEND.format(timeout=timeout)])


def test_hosts_have_their_own_names_and_links():
    name = socket.gethostname()
    with Network(2, megabits=200) as network:
        if not network.is_isolated:
            pytest.skip(str(network))
        first, second = network.hosts
        assert first.run([network.remote_shell, "host1", "hostname"]).stdout == "host1\n"
        assert socket.gethostname() == name
        sink = first.start([sys.executable, "-c", SINK], stdout=subprocess.PIPE)
        with sink.stdout:
            sink.stdout.readline()
        assert send(second).returncode == 0
        assert second.traffic().received < 1_000_000 < second.traffic().sent < 1_200_000
        first.cut()
        assert "timed out" in send(second, timeout=0.2).stderr
        first.reconnect()
        assert send(second).returncode == 0
    assert sink.returncode == -9


def test_without_namespaces_the_hosts_share_loopback(monkeypatch, tmp_path):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="share loopback"):
        patch.setenv("PATH", str(tmp_path))
        network = Network(2, megabits=200)
    with network:
        assert (str(network), network.megabits) == ("2 hosts on loopback", None)
        assert network.hosts[1].run(["pwd"], cwd=tmp_path).stdout == f"{tmp_path}\n"
        with pytest.raises(RuntimeError, match="no link"):
            network.hosts[0].cut()
