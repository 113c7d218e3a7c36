"""`tf.lookup`."""

from gpugraph.api import _namespaces
from gpugraph.ops.state.lookup import StaticHashTable as StaticHashTable
from gpugraph.ops.state.table_initializers import (
    KeyValueTensorInitializer as KeyValueTensorInitializer, TextFileIndex as TextFileIndex,
    TextFileInitializer as TextFileInitializer,
)
from gpugraph.ops.state.vocabularies import StaticVocabularyTable as StaticVocabularyTable

_namespaces.complete(__name__)
