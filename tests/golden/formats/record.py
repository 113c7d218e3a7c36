"""Records the files in this directory. Run it with TensorFlow 1.15.5: python tests/golden/formats/record.py"""

import hashlib
import os
import shutil

import tensorflow as tf
from contents import PARTITIONED, RECORDS, V1_DTYPES, many_tensors, proto_cases, schema_facts, tensors
from tensorflow.core.protobuf import queue_runner_pb2, saved_model_pb2, tensor_bundle_pb2
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.client import device_lib
from tensorflow.python.ops import control_flow_ops
from tensorflow.python.training import checkpoint_state_pb2


def save_op(prefix, named, op=tf.raw_ops.SaveV2):
    names = sorted(named)
    with tf.Graph().as_default(), tf.Session() as session:
        values = [tf.constant(named[name]) for name in names]
        session.run(op(prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=values))


def v1_op(prefix, tensor_names, shape_and_slices, tensors):
    return tf.raw_ops.Save(filename=prefix, tensor_names=tensor_names, data=tensors)


def save_partitioned(prefix, **options):
    with tf.Graph().as_default():
        for device, (name, (value, partitioner)) in enumerate(sorted(PARTITIONED.items())):
            with tf.device(f"/cpu:{device}"):
                split = tf.fixed_size_partitioner(*partitioner)
                tf.get_variable(name, initializer=tf.constant(value), partitioner=split)
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(tf.global_variables_initializer())
            tf.train.Saver(**options).save(session, prefix, write_meta_graph=False)


def record_checkpoints():
    save_op("v2/dtypes", tensors())
    save_op("v1/dtypes", {name: tensors()[name] for name in V1_DTYPES}, v1_op)
    save_partitioned("v2/sharded", sharded=True)
    save_partitioned("v2/分区")
    save_partitioned("v1/sharded", sharded=True, write_version=1)
    # An index of several blocks is too large to keep; its digest is enough to show that ours is the same.
    save_op("many/many", many_tensors())
    with open("many/many.index", "rb") as index, open("many.index.sha256", "w") as digest:
        digest.write(hashlib.sha256(index.read()).hexdigest() + "\n")
    shutil.rmtree("many")


def record_messages():
    graph = tf.GraphDef()
    for name, (value, shape) in proto_cases().items():
        graph.node.add(name=name).attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, shape=shape))
    tf.io.write_graph(graph, ".", "tensors.pb", as_text=False)
    tf.io.write_graph(graph, ".", "tensors.pbtxt")
    roots = [
        tf.ConfigProto,
        tf.RunOptions,
        tf.RunMetadata,
        tf.Event,
        tf.train.Example,
        tf.train.SequenceExample,
        tf.train.ServerDef,
        device_lib.device_attributes_pb2.DeviceAttributes,
        saved_model_pb2.SavedModel,
        control_flow_ops.control_flow_pb2.ControlFlowContextDef,
        queue_runner_pb2.QueueRunnerDef,
        checkpoint_state_pb2.CheckpointState,
        tensor_bundle_pb2.BundleHeaderProto,
        tensor_bundle_pb2.BundleEntryProto,
        saved_tensor_slice_pb2.SavedTensorSlices,
        type(tf.Variable(0).to_proto()),
    ]
    with open("schema.txt", "w") as file:
        file.writelines(fact + "\n" for fact in sorted(schema_facts(root.DESCRIPTOR for root in roots)))


def record_records():
    for compression in ("", "GZIP", "ZLIB"):
        with tf.io.TFRecordWriter(f"records{compression.lower()}.tfrecord", compression) as writer:
            for record in RECORDS:
                writer.write(record)


if __name__ == "__main__":
    os.chdir(os.path.dirname(os.path.abspath(__file__)))
    for directory in ("v1", "v2"):
        shutil.rmtree(directory, ignore_errors=True)
        os.mkdir(directory)
    record_checkpoints()
    record_messages()
    record_records()
