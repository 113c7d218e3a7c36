"""Runs a Session's Programs over the tasks of a cluster, which talk over gRPC.

The Session's own process cuts each Program into parts, sends each task its parts once, and then has them run in turn.
"""

from importlib.util import find_spec

if not (find_spec("grpc") and find_spec("cryptography")):
    raise ImportError('A cluster needs grpcio and cryptography: pip install "gpugraph[cluster]"')
