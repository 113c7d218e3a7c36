"""gRPC's channels and servers, as a cluster sets them up: mutual TLS, and pings that find a silent peer."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

import grpc

from gpugraph.cluster import keys
from gpugraph.cluster.settings import MAX_CHUNK_BYTES, MAX_STREAMS, Settings
from gpugraph.framework import errors

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

TASK_SERVICE = "gpugraph.Task"
STATUS_CODES = {each.value[0]: each for each in grpc.StatusCode}  # by number, which TensorFlow's codes share

_ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})")
_PROTOBUF_LIMIT = 2**31 - 1


class DaemonThreads(ThreadPoolExecutor):
    """Gives each call a thread of its own. A call may wait on a queue for ever, and must not keep the process alive."""

    def submit(
        self, function: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()

        def work() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, name="gpugraph-cluster", daemon=True).start()
        return future


def host_and_port(address: str) -> tuple[str, int]:
    """The parts of a task's address. gRPC would also take other kinds, such as the path of a socket."""
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[2]) > 0xFFFF or match[1] in ("unix", "unix-abstract", "external"):
        raise errors.InvalidArgumentError(None, None, f"A task's address must be HOST:PORT, not {address!r}.")
    return match[1], int(match[2])


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _common_options(settings: Settings) -> dict[str, int | str]:
    return {
        "grpc.max_receive_message_length": MAX_CHUNK_BYTES,
        "grpc.keepalive_time_ms": _milliseconds(settings.ping_interval),
        "grpc.keepalive_timeout_ms": _milliseconds(settings.ping_timeout),
        "grpc.http2.ping_timeout_ms": _milliseconds(settings.ping_timeout),
        "grpc.http2.max_pings_without_data": 0,  # a dequeue may be silent for hours
    }


def open_channel(address: str, settings: Settings) -> grpc.Channel:
    """A channel to a task. It connects on first use."""
    host_and_port(address)
    options = _common_options(settings) | {
        "grpc.enable_http_proxy": 0,
        "grpc.enable_retries": 0,  # a Link makes its own, so gRPC need keep no copy of what it has sent
        "grpc.service_config_disable_resolution": 1,
        "grpc.use_local_subchannel_pool": 1,
        "grpc.dns_min_time_between_resolutions_ms": 1000,  # a task may come back on another host
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": _milliseconds(min(settings.retry_time / 3, 0.5)) + 100,
        "grpc.min_reconnect_backoff_ms": _milliseconds(settings.connect_timeout),  # gRPC's limit on one attempt
    }
    if settings.is_insecure:
        return grpc.insecure_channel(f"dns:///{address}", list(options.items()))
    key = keys.load_key()
    options["grpc.ssl_target_name_override"] = keys.NAME
    credentials = grpc.ssl_channel_credentials(key.certificate, key.private, key.certificate)
    return grpc.secure_channel(f"dns:///{address}", credentials, list(options.items()))


def open_server(address: str, settings: Settings) -> tuple[grpc.Server, int]:
    """A server that is bound to an address, but not started, and its port."""
    host_and_port(address)
    options = _common_options(settings) | {
        "grpc.so_reuseport": 0,  # or a second task on the port would silently take some of the calls
        "grpc.http2.max_ping_strikes": 0,
        "grpc.server_handshake_timeout_ms": _milliseconds(settings.timeout),
    }
    if settings.is_insecure:  # TensorFlow's clients send a whole graph, or all their feeds, in one message
        options["grpc.max_receive_message_length"] = _PROTOBUF_LIMIT
    server = grpc.server(DaemonThreads(), options=list(options.items()), maximum_concurrent_rpcs=MAX_STREAMS)
    try:
        if settings.is_insecure:
            return server, server.add_insecure_port(address)
        key = keys.load_key()
        credentials = grpc.ssl_server_credentials([key], key.certificate, require_client_auth=True)
        return server, server.add_secure_port(address, credentials)
    except RuntimeError:
        problem = (
            f"Could not start a gRPC server on {address}. Either the port is in use, or the address is not one of "
            "this host's own: a task listens only on the address that its ClusterSpec gives it."
        )
        raise errors.UnknownError(None, None, problem) from None
