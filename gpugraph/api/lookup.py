"""`tf.lookup`."""

from gpugraph.api import _namespaces
from gpugraph.ops.state.lookup import (
    KeyValueTensorInitializer as KeyValueTensorInitializer, StaticHashTable as StaticHashTable,
    StaticVocabularyTable as StaticVocabularyTable, TextFileIndex as TextFileIndex,
    TextFileInitializer as TextFileInitializer,
)

_namespaces.complete(__name__)
