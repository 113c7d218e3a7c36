"""`tf.feature_column`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.feature_column.base import make_parse_example_spec as make_parse_example_spec
    from gpugraph.addons.feature_column.categorical import (
        categorical_column_with_hash_bucket as categorical_column_with_hash_bucket,
        categorical_column_with_identity as categorical_column_with_identity,
        categorical_column_with_vocabulary_file as categorical_column_with_vocabulary_file,
        categorical_column_with_vocabulary_list as categorical_column_with_vocabulary_list,
        crossed_column as crossed_column, weighted_categorical_column as weighted_categorical_column,
    )
    from gpugraph.addons.feature_column.dense_inputs import input_layer as input_layer
    from gpugraph.addons.feature_column.encodings import (
        embedding_column as embedding_column, indicator_column as indicator_column,
        shared_embedding_columns as shared_embedding_columns,
    )
    from gpugraph.addons.feature_column.linear import linear_model as linear_model
    from gpugraph.addons.feature_column.numeric import (
        bucketized_column as bucketized_column, numeric_column as numeric_column,
    )
    from gpugraph.addons.feature_column.sequences import (
        sequence_categorical_column_with_hash_bucket as sequence_categorical_column_with_hash_bucket,
        sequence_categorical_column_with_identity as sequence_categorical_column_with_identity,
        sequence_categorical_column_with_vocabulary_file as sequence_categorical_column_with_vocabulary_file,
        sequence_categorical_column_with_vocabulary_list as sequence_categorical_column_with_vocabulary_list,
        sequence_numeric_column as sequence_numeric_column,
    )

_namespaces.complete(__name__)
