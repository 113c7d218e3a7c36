"""`tf.gfile`."""

from gpugraph.api import _namespaces
from gpugraph.platform.files import GFile as GFile
from gpugraph.platform.gfile import (
    Copy as Copy, DeleteRecursively as DeleteRecursively, Exists as Exists, Glob as Glob, IsDirectory as IsDirectory,
    ListDirectory as ListDirectory, MakeDirs as MakeDirs, MkDir as MkDir, Remove as Remove, Rename as Rename,
    Stat as Stat, Walk as Walk,
)

FastGFile = GFile
Open = GFile

_namespaces.complete(__name__)
