"""`tf.keras.preprocessing.text`."""

from gpugraph.addons.keras.preprocessing.text import (
    Tokenizer as Tokenizer, hashing_trick as hashing_trick, one_hot as one_hot,
    text_to_word_sequence as text_to_word_sequence,
)
from gpugraph.api import _namespaces

_namespaces.complete(__name__)
