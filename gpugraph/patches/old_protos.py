"""Imports the `*_pb2.py` files of a protoc older than 3.19, which today's protobuf refuses to run.

Such a file builds each descriptor by hand, but also holds its whole schema as bytes. The module is made from those.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


def accept_old_modules() -> None:
    """Adds a finder that takes only those files."""
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.endswith("_pb2") else None
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        source = Path(spec.loader.path).read_bytes()
        if b"_descriptor.FileDescriptor(" not in source or b"AddSerializedFile(" in source:
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pool
        from google.protobuf.internal import builder

        tree = ast.parse(self.get_data(self.path), self.path)
        schema = _schema_in(tree)
        if schema is None:
            return super().exec_module(module)
        # The imports load the schemas on which this one depends. gRPC's stubs, if it has any, are in a `try`.
        tree.body = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom | ast.Try)]
        names = vars(module)
        exec(compile(tree, self.path, "exec", dont_inherit=True), names)
        names["DESCRIPTOR"] = file = descriptor_pool.Default().AddSerializedFile(schema)
        builder.BuildMessageAndEnumDescriptors(file, names)
        builder.BuildTopDescriptorsAndMessages(file, module.__name__, names)


def _schema_in(tree: ast.Module) -> bytes | None:
    """The argument `serialized_pb`: bytes, or Latin-1 text, which may be inside a call that encodes it."""
    given = (each.value for each in ast.walk(tree) if isinstance(each, ast.keyword) and each.arg == "serialized_pb")
    constants = (each.value for value in given for each in ast.walk(value) if isinstance(each, ast.Constant))
    schema = next((each for each in constants if isinstance(each, str | bytes)), None)
    return schema.encode("latin-1") if isinstance(schema, str) else schema
