"""Makes the hosts, and the links between them."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

_PATH = os.pathsep.join([os.defpath, "/usr/sbin", "/sbin"])
_SUBNET = "10.77.0"
# A token bucket lets this much through at once. Much less would split TCP's large segments, at a cost in CPU time.
_BURST_BYTES = 128 << 10


class Traffic(NamedTuple):
    """Bytes on a host's link, with the packets' headers."""

    sent: int
    received: int


class _Namespaces:
    """New namespaces. The process that holds them ends with its input, so it cannot outlive this one."""

    def __init__(self, kinds, parent=None):
        options = [f"--{kind}" for kind in kinds]
        unshare = [*parent.enter, "unshare"] if parent else ["unshare", "--map-root-user"]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self._holder = subprocess.Popen([*unshare, *options, "sh", "-c", "echo; exec cat"], text=True, **pipes)
        if not self._holder.stdout.readline():
            raise OSError(self._holder.communicate()[1].strip())
        self.pid = self._holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--preserve-credentials", *options]

    def configure(self, *commands):
        script = " && ".join(commands)
        done = subprocess.run([*self.enter, "sh", "-c", script], env={"PATH": _PATH}, capture_output=True, text=True)
        if done.returncode:
            raise OSError(done.stderr.strip())

    def processes(self):
        """The ids of those that have entered, and of their descendants."""
        network = os.readlink(f"/proc/{self.pid}/ns/net")
        found = []
        for link in Path("/proc").glob("[0-9]*/ns"):
            with suppress(OSError):  # it has ended, or is another user's
                if os.readlink(link / "net") == network:
                    found.append(int(link.parent.name))
        return [pid for pid in found if pid != self.pid]

    def close(self):
        self._holder.kill()
        self._holder.communicate()


class Host:
    """One host. Every host knows the others by `name` and by `address`."""

    def __init__(self, name, address, namespaces=None, switch=None):
        self.name = name
        self.address = address
        self._namespaces = namespaces
        self._switch = switch
        self._started = []

    def command(self, arguments, cwd=None):
        """The command line that runs `arguments` here, in the very process that it starts."""
        enter = self._namespaces.enter if self._namespaces else []
        return [*enter, "env", "-C", os.path.abspath(cwd or "."), *map(str, arguments)]

    def start(self, arguments, cwd=None, **options):
        """`subprocess.Popen`, on this host. The process is killed when the Network closes."""
        self._started.append(subprocess.Popen(self.command(arguments, cwd), **options))
        return self._started[-1]

    def run(self, arguments, cwd=None, timeout=120, **options):
        """`subprocess.run`, on this host, with the output as text."""
        return subprocess.run(self.command(arguments, cwd), capture_output=True, text=True, timeout=timeout, **options)

    def processes(self):
        """The ids of the processes that run here. On loopback, only those that `start` gave."""
        if self._namespaces:
            return self._namespaces.processes()
        return [process.pid for process in self._started if process.poll() is None]

    def kill(self):
        """Kill every process of this host. Its kernel lives, so peers see their connections closed."""
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in self._started:
            process.wait()

    def cut(self):
        """Drop all packets to and from this host. Nobody is told, as when a switch fails."""
        self._check_link()
        self._switch.configure(f"ip link set dev {self.name} nomaster")

    def reconnect(self):
        """Undo `cut`."""
        self._check_link()
        self._switch.configure(f"ip link set dev {self.name} master switch")

    def traffic(self):
        """What has crossed this host's link so far."""
        self._check_link()
        table = Path(f"/proc/{self._namespaces.pid}/net/dev").read_text()
        counters = table.partition("eth0:")[2].split()
        return Traffic(sent=int(counters[8]), received=int(counters[0]))

    def _check_link(self):
        if not self._namespaces:
            raise RuntimeError("On loopback a host has no link of its own. Check Network.is_isolated first.")


class Network:
    """`count` hosts, whose links carry `megabits` a second each way, and delay what a host sends by `delay_ms`.

    It warns of what the kernel does not allow, and goes without: `is_isolated`, `megabits` and `delay_ms` tell what
    was had, and `str` puts that in words. Without namespaces every host is localhost, so use a different port on each.
    """

    def __init__(self, count, megabits=None, delay_ms=None):
        self.is_isolated = True
        self.megabits = self.delay_ms = None
        self._cleanup = ExitStack()
        try:
            self.hosts = self._make_hosts(count)
        except OSError as error:
            self._cleanup.close()
            warnings.warn(f"The hosts share loopback, since namespaces cannot be made: {error}", stacklevel=2)
            self.is_isolated = False
            self.hosts = [Host("localhost", "127.0.0.1") for _ in range(count)]
            return
        if megabits and self._shape(f"tbf rate {megabits}mbit burst {_BURST_BYTES} latency 100ms", both_ways=True):
            self.megabits = megabits
        if delay_ms and self._shape(f"netem delay {delay_ms}ms limit 100000", both_ways=False):
            self.delay_ms = delay_ms

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def __str__(self):
        if not self.is_isolated:
            return f"{len(self.hosts)} hosts on loopback"
        bandwidth = f"{self.megabits} Mbit/s" if self.megabits else "no limit on bandwidth"
        delay = f"{self.delay_ms} ms of added delay" if self.delay_ms else "no added delay"
        return f"{len(self.hosts)} hosts in network namespaces, with {bandwidth} and {delay}"

    def close(self):
        """Kill all that runs on the hosts, and remove them."""
        while self.hosts:
            self.hosts[-1].kill()
            self.hosts = self.hosts[:-1]
        self._cleanup.close()

    @property
    def remote_shell(self):
        """The path of a program that stands in for `ssh HOST COMMAND` between isolated hosts."""
        return self._directory / "remote-shell"

    def _make_hosts(self, count):
        self._directory = Path(tempfile.mkdtemp(prefix="hosts"))
        self._cleanup.callback(shutil.rmtree, self._directory)
        addresses = {f"host{number}": f"{_SUBNET}.{number + 1}" for number in range(count)}
        names = self._directory / "hosts"
        names.write_text("127.0.0.1 localhost\n" + "".join(f"{at} {name}\n" for name, at in addresses.items()))
        switch = self._open(["net"])
        switch.configure("ip link add name switch up type bridge")
        hosts = []
        for name, address in addresses.items():
            namespaces = self._open(["net", "uts", "ipc", "mount"], switch)
            switch.configure(f"ip link add name {name} master switch up type veth peer eth0 netns {namespaces.pid}")
            namespaces.configure(
                f"hostname {name}",
                f"ip address add {address}/24 dev eth0",
                "ip link set dev eth0 up",
                "ip link set dev lo up",
                # These mounts are private to the host. MPI libraries look for interfaces under /sys.
                f"mount --no-mtab --bind {shlex.quote(str(names))} /etc/hosts",
                "mount --no-mtab -t sysfs sysfs /sys",
                "mount --no-mtab -t tmpfs tmpfs /dev/shm",
            )
            hosts.append(Host(name, address, namespaces, switch))
        self._write_remote_shell(hosts)
        return hosts

    def _open(self, kinds, parent=None):
        namespaces = _Namespaces(kinds, parent)
        self._cleanup.callback(namespaces.close)
        return namespaces

    def _write_remote_shell(self, hosts):
        lines = ["#!/bin/sh", 'while [ "${1#-}" != "$1" ]; do shift; done', "host=$1", "shift", 'case "$host" in']
        for host in hosts:
            # The caller is in the user namespace already, and cannot enter it again.
            enter = shlex.join(each for each in host._namespaces.enter if each != "--user")
            lines.append(f'{host.name}|{host.address}) {enter} sh -c "$*"; exit;;')
        lines += ["esac", 'echo "There is no host $host." >&2', "exit 255", ""]
        self.remote_shell.write_text("\n".join(lines))
        self.remote_shell.chmod(0o700)

    def _shape(self, discipline, both_ways):
        """Put a queueing discipline on every link, under the limit on bandwidth if there is one."""
        place = "parent 1:1" if self.megabits else "root handle 1:"
        try:
            for host in self.hosts:
                host._namespaces.configure(f"tc qdisc add dev eth0 {place} {discipline}")
                if both_ways:
                    host._switch.configure(f"tc qdisc add dev {host.name} {place} {discipline}")
        except OSError as error:
            warnings.warn(f"The links go without `{discipline}`: {error}", stacklevel=3)
            return False
        return True
