"""Ragged tensors, whose rows may differ in length, and the ops on them."""

# Wherever there is a RaggedTensor, its operators and the ordinary builders must work on it.
from gpugraph.ops.ragged import overrides  # noqa: F401
