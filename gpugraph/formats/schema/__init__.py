"""The names and numbers of TensorFlow 1.15's messages, what TensorFlow 2 adds to files, and the tasks' protocol.

`python -m tests.formats.generate_schema` compiles the .proto files here to descriptors.binpb and ../protos.pyi.
"""

from pathlib import Path

from google.protobuf import any_pb2, wrappers_pb2
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool


def load(pool: DescriptorPool) -> list[FileDescriptor]:
    """Adds the whole schema to `pool` and returns its files."""
    for well_known in (any_pb2, wrappers_pb2):
        pool.AddSerializedFile(well_known.DESCRIPTOR.serialized_pb)
    compiled = FileDescriptorSet.FromString(Path(__file__).with_name("descriptors.binpb").read_bytes())
    # protoc lists a file after those that it imports.
    return [pool.AddSerializedFile(file.SerializeToString()) for file in compiled.file]
