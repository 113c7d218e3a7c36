"""`tf.contrib.feature_column`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.feature_column.dense_inputs import sequence_input_layer as sequence_input_layer
    from gpugraph.addons.feature_column.sequences import (
        sequence_categorical_column_with_hash_bucket as sequence_categorical_column_with_hash_bucket,
        sequence_categorical_column_with_identity as sequence_categorical_column_with_identity,
        sequence_categorical_column_with_vocabulary_file as sequence_categorical_column_with_vocabulary_file,
        sequence_categorical_column_with_vocabulary_list as sequence_categorical_column_with_vocabulary_list,
        sequence_numeric_column as sequence_numeric_column,
    )

_namespaces.complete(__name__)
