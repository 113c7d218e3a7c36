"""TensorFlow's master protocol. `tensorflow_client.py` checks it with the real client."""

import grpc
import numpy as np
import pytest

import gpugraph as tf
from gpugraph.cluster import master, settings, transport
from gpugraph.formats import protos
from tests.cluster.support import PATIENCE, PS, wait_until


@pytest.fixture
def call(cluster):
    with transport.open_channel(cluster.spec["worker"][0], settings.Settings()) as channel:

        def call(name, timeout=PATIENCE, **fields):
            request = fields.pop("raw", None) or getattr(protos, f"{name}Request")(**fields).SerializeToString()
            answer = channel.unary_unary(f"/tensorflow.MasterService/{name}")(request, timeout=timeout)
            return getattr(protos, f"{name}Response").FromString(answer)

        yield call


def create(call):
    return call("CreateSession", graph_def=tf.get_default_graph().as_graph_def()).session_handle


def code_of(function, *arguments, **fields):
    with pytest.raises(grpc.RpcError) as caught:
        function(*arguments, **fields)
    return caught.value.code().value[0]


def test_a_graph_is_run_and_extended(call):
    with tf.device(PS):
        total = tf.Variable([1.0, 2.0], name="total")
    handle = create(call)
    call("RunStep", session_handle=handle, target=["total/Assign"])
    known = tf.get_default_graph().version
    add = total.assign_add(tf.placeholder(tf.float32, name="x"))
    more = protos.GraphDef(node=tf.get_default_graph().as_graph_def().node[known:])
    assert call("ExtendSession", session_handle=handle, graph_def=more).new_graph_version == 1
    step = {"session_handle": handle, "feed": [{"name": "x:0", "tensor": tf.make_tensor_proto([3.0, 4.0])}]}
    (fetched,) = call("RunStep", fetch=[add.name], request_id=7, **step).tensor
    np.testing.assert_array_equal(tf.make_ndarray(fetched.tensor), [4, 6])
    assert code_of(call, "RunStep", fetch=[add.name], request_id=7, **step) == tf.errors.ABORTED
    number = call("MakeCallable", session_handle=handle, options={"fetch": ["total:0"]}).handle
    np.testing.assert_array_equal(
        tf.make_ndarray(call("RunCallable", session_handle=handle, handle=number).fetch[0]), [4, 6]
    )


def test_bad_requests_get_their_codes(call, monkeypatch):
    tf.Variable(1.0, name="v")
    handle = create(call)
    assert code_of(call, "RunStep", raw=b"\xff\xff") == tf.errors.INVALID_ARGUMENT
    assert code_of(call, "RunStep", session_handle=handle, fetch=["none:0"]) == tf.errors.NOT_FOUND
    unknown = {"node": [{"name": "a", "op": "NoSuchOp"}]}
    assert code_of(call, "ExtendSession", session_handle=handle, graph_def=unknown) == tf.errors.NOT_FOUND
    answer = call("RunStep", session_handle=handle, fetch=["v:0"], store_errors_in_response_body=True)
    assert answer.status_code == tf.errors.FAILED_PRECONDITION
    monkeypatch.setattr(master, "MAX_MASTER_SESSIONS", 1)
    create(call)
    assert code_of(call, "RunStep", session_handle=handle, fetch=["v:0"]) == tf.errors.ABORTED


def test_a_client_that_leaves_stops_waiting_on_every_task(cluster, call):
    with tf.device(PS):
        queue = tf.FIFOQueue(1, tf.int32)
        take, size = queue.dequeue(), queue.size()
    handle = create(call)
    call("RunStep", session_handle=handle, fetch=[size.name])
    assert (
        code_of(call, "RunStep", timeout=0.3, session_handle=handle, fetch=[take.name]) == tf.errors.DEADLINE_EXCEEDED
    )
    wait_until(lambda: cluster.sessions_on("ps") and not cluster.is_waiting_on("ps"))
