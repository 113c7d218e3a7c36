"""Compares an implementation of `xp` with the Protocols."""

import inspect

from gpugraph.devices.kernels import xp

_OPERATORS = {name for name, member in vars(xp.Array).items() if inspect.isfunction(member)}
ARRAY_MEMBERS = xp.members_of(xp.Array) | _OPERATORS - {"__init__", "__subclasshook__"}


def lacking(namespace, array_type):
    """The members of the Protocols that a namespace and its arrays lack."""
    owners = [(namespace, xp.MEMBERS), (namespace.linalg, xp.members_of(xp.Linalg)), (array_type, ARRAY_MEMBERS)]
    return sorted(name for owner, members in owners for name in members if not hasattr(owner, name))
