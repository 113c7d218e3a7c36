"""The patches on which installed libraries lean."""

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from tests.processes import python

OLD_MODULE = """
import sys
_b = lambda x: x.encode("latin1")
from google.protobuf import descriptor as _descriptor
{imports}
DESCRIPTOR = _descriptor.FileDescriptor(name="unused", serialized_pb={schema})
_UNUSED = _descriptor.Descriptor(name="Unused")
"""


def output(directory, source):
    (directory / "main.py").write_text(source)
    process = python("-m", "gpugraph", "main.py", cwd=directory)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_modules_from_an_old_protoc_import(tmp_path):
    size = {"name": "Size", "field": [{"name": "width", "number": 200, "type": "TYPE_INT32", "label": 1}]}
    box = {"name": "Box", "field": [{"name": "size", "number": 1, "type": 11, "type_name": ".Size", "label": 1}]}
    sizes = FileDescriptorProto(name="sizes.proto", message_type=[size]).SerializeToString()
    boxes = FileDescriptorProto(name="boxes.proto", message_type=[box], dependency=["sizes.proto"]).SerializeToString()
    (tmp_path / "sizes_pb2.py").write_text(OLD_MODULE.format(imports="", schema=f"_b({sizes.decode('latin-1')!a})"))
    (tmp_path / "boxes_pb2.py").write_text(OLD_MODULE.format(imports="import sizes_pb2", schema=boxes))
    source = "from boxes_pb2 import Box; print(Box.FromString(Box(size={'width': 3}).SerializeToString()).size.width)"
    assert output(tmp_path, source) == ["3"]


def test_an_installed_package_that_imports_only_an_inner_module_is_part_of_the_program(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "zoo.py").write_text(
        "import numpy as np, tensorflow.compat.v2 as tf\nprint(np.array([[1], []]).dtype)"
    )
    assert output(tmp_path, "import sys; sys.path.append('site-packages'); import zoo") == ["object"]


def test_pydoc_locates_a_class(tmp_path):
    source = "import pydoc; print(pydoc.locate('tensorflow.train.Saver').__name__, pydoc.locate('tensorflow.train.X'))"
    assert output(tmp_path, source) == ["Saver", "None"]
