"""Several hosts on one machine, for tests and benchmarks of training across a network.

    with Network(3, megabits=1000) as network:
        first, second, third = network.hosts
        server = first.start([sys.executable, "serve.py", first.address])
        second.run([sys.executable, "ask.py", first.name])
        first.cut()

A host is a set of Linux namespaces, with its own name, address, ports and shared memory. It sees this machine's files.
Veth pairs join the hosts to a bridge, which has a namespace of its own. All of them belong to a new user namespace, so
they need no privilege, and cannot change or reach the machine's own network.
"""

from tests.hosts.network import Host, Network, Traffic

__all__ = ["Host", "Network", "Traffic"]
