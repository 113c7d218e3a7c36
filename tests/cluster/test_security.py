"""Only holders of the key are served, and nothing that they send ends the server."""

import random
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import grpc
import numpy as np
import pytest

import gpugraph as tf
from gpugraph.cluster import keys, settings, transport, wire
from gpugraph.formats import protos
from tests.cluster.support import PATIENCE, PS

METHOD = f"/{transport.TASK_SERVICE}/Call"


def chunks(arrays=(), **request):
    return list(wire.Outgoing(protos.TaskChunk(request=request), arrays))


DESCRIBE = {"describe": {"protocol": settings.PROTOCOL}}


@pytest.fixture
def server(make_cluster):
    return make_cluster(ps=1)


def replies_to(channel, messages):
    with channel:
        answers = channel.stream_stream(METHOD)(iter(messages), timeout=PATIENCE)
        return [protos.TaskChunk.FromString(each).reply for each in answers]


def as_member(server):
    return transport.open_channel(server.spec["ps"][0], settings.Settings())


def check_still_serves(server):
    with tf.device(PS):
        assert server.outsider("ps").run(tf.random_uniform([], 3, 4, tf.int32)) == 3


def test_tasks_that_start_at_once_agree_on_a_private_key():
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(lambda _: keys.load_key(), range(8)))) == 1
    path = keys.key_path()
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_exposed_or_damaged_key_is_refused():
    keys.load_key()
    path = keys.key_path()
    path.chmod(0o640)
    with pytest.raises(tf.errors.PermissionDeniedError, match="chmod 600"):
        keys.load_key()
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(tf.errors.DataLossError, match="Copy it again"):
        keys.load_key()


def test_a_host_with_another_key_is_told_what_to_copy(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_CLUSTER_KEY", str(tmp_path / "other.key"))
    with pytest.raises(tf.errors.UnauthenticatedError, match=r"Copy the file .*other\.key"):
        server.outsider("ps").list_devices()


def test_a_client_without_the_key_is_not_served(server, tmp_path, monkeypatch):
    address, ours = server.spec["ps"][0], keys.load_key()
    assert replies_to(as_member(server), chunks(**DESCRIBE))[0].server.job_name == "ps"
    monkeypatch.setenv("GPUGRAPH_CLUSTER_KEY", str(tmp_path / "other.key"))
    options = [("grpc.enable_http_proxy", 0), ("grpc.ssl_target_name_override", keys.NAME)]
    for channel in (
        grpc.insecure_channel(address, options[:1]),
        grpc.secure_channel(address, grpc.ssl_channel_credentials(ours.certificate), options),
        grpc.secure_channel(address, grpc.ssl_channel_credentials(ours.certificate, *keys.load_key()), options),
    ):
        with pytest.raises(grpc.RpcError) as caught:
            replies_to(channel, chunks(**DESCRIBE))
        assert caught.value.code() is grpc.StatusCode.UNAVAILABLE


def test_a_task_without_tls_is_not_trusted(make_cluster, monkeypatch):
    monkeypatch.setenv(settings.INSECURE, "1")
    server = make_cluster(ps=1)
    check_still_serves(server)
    assert not keys.key_path().exists()
    monkeypatch.delenv(settings.INSECURE)
    with pytest.raises(tf.errors.UnauthenticatedError, match=settings.INSECURE):
        server.outsider("ps").list_devices()


def described(data=b"", **array):
    return [protos.TaskChunk(request=DESCRIBE, arrays=[array], data=data).SerializeToString()]


def test_malformed_messages_are_refused(server):
    for messages, problem in [
        ([b"\xff" * 50], "not a TaskChunk"),
        ([b""], "asks for nothing"),
        (described(dtype=1, shape=[1 << 20, 1 << 20]), "past the limit"),
        (described(dtype=1, shape=[1 << 62, 1 << 62, 0]), "past the limit"),
        (described(dtype=1, shape=[1] * 100), "axes"),
        (described(dtype=1, shape=[-1]), "negative"),
        (described(dtype=20, shape=[]), "DT_RESOURCE"),
        (described(b"1234", dtype=1, shape=[2]), "less data"),
        (described(b"12345", dtype=1, shape=[1]), "more data"),
        (described(dtype=7, shape=[1 << 30]), "0 strings"),
        (described(b"\xff", dtype=7, shape=[1], string_blocks=[1]), "damaged"),
        ([bytes(settings.MAX_CHUNK_BYTES + 1)], "larger than max"),
    ]:
        with pytest.raises(grpc.RpcError, match=problem):
            replies_to(as_member(server), messages)
    check_still_serves(server)


def test_senseless_requests_get_errors(server):
    requests = [
        (chunks(describe={"protocol": 0}), tf.errors.FAILED_PRECONDITION),
        (chunks(session="s", run={}), tf.errors.ABORTED),
        (chunks(session="s", open={}), tf.errors.OK),
        (chunks(session="s", sequence=1, run={"part": 5}), tf.errors.INVALID_ARGUMENT),
        (chunks(session="s", sequence=2, prepare={}), tf.errors.INVALID_ARGUMENT),
        (chunks([np.zeros(99, np.uint8)], session="s", sequence=3, prepare={}), tf.errors.INVALID_ARGUMENT),
        (chunks(session="s", sequence=1, run={}), tf.errors.ABORTED),
        (chunks(session="s", lane=settings.MAX_LANES, run={}), tf.errors.RESOURCE_EXHAUSTED),
        (chunks(session="s", take={"values": [{"run": 1}]}), tf.errors.INVALID_ARGUMENT),
    ]
    replies = replies_to(as_member(server), chain.from_iterable(messages for messages, _ in requests))
    assert [each.failure.code for each in replies] == [code for _, code in requests]


def test_a_real_conversation_with_changed_bytes_never_ends_the_server(server, monkeypatch):
    sent, names = defaultdict(list), []
    serialize = wire.Outgoing.__iter__

    def recording(self):
        if self._head.HasField("request"):
            sent[self._head.request.session].extend(serialize(self))  # an earlier test's Session may still be sending
            if self._head.request.HasField("run"):
                names.append(self._head.request.session)
        return serialize(self)

    fed = tf.placeholder(tf.float32)
    with monkeypatch.context() as patch, tf.device(PS):
        patch.setattr(wire.Outgoing, "__iter__", recording)
        server.outsider("ps").run(tf.Variable([1.0, 2.0]).assign(fed * 2), {fed: [3, 4]})
    (name,) = names
    conversation = sent[name][-3:]
    rng = random.Random(0)
    outcomes = set()
    with as_member(server) as channel:
        for number in range(100):
            messages = [bytearray(each.replace(name.encode(), b"%032d" % number)) for each in conversation]
            changed = rng.choice(messages[1:])
            changed[rng.randrange(len(changed))] = rng.choice(b"0129\x00\x7f\xff")
            try:
                answers = list(channel.stream_stream(METHOD)(map(bytes, messages), timeout=PATIENCE))
                outcomes.add(protos.TaskChunk.FromString(answers[-1]).reply.failure.code)
            except grpc.RpcError as error:
                assert error.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert {tf.errors.OK, tf.errors.INVALID_ARGUMENT} <= outcomes
    check_still_serves(server)


@pytest.mark.slow
def test_a_local_server_needs_no_extra():
    code = """if True:
        import sys
        sys.modules["grpc"] = None
        import gpugraph as tf
        for server in tf.train.Server.create_local_server(), tf.train.Server({"a": ["localhost:1"]}):
            print(tf.Session(server.target).run(tf.constant(1)))
        tf.train.Server({"a": ["localhost:0", "localhost:0"]}, task_index=0)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "1"]
    assert done.stderr.endswith('pip install "gpugraph[cluster]"\n')
    assert not keys.key_path().exists()
