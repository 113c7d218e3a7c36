"""Parsing specs that cover the label and the weight as well as the columns."""

from __future__ import annotations

from collections.abc import Iterable

from gpugraph.addons.canned.head import WeightColumn, as_weight_column
from gpugraph.addons.feature_column.base import FeatureColumn, make_parse_example_spec
from gpugraph.framework.dtypes import float32, int64
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.inputs.parsing.examples import Feature, FixedLenFeature


def classifier_parse_example_spec(
    feature_columns: Iterable[FeatureColumn],
    label_key: str,
    label_dtype: DTypeLike = int64,
    label_default: Operand | None = None,
    weight_column: WeightColumn = None,
) -> dict[str, Feature]:
    """The `features` of `parse_example` for a classifier's training data."""
    return regressor_parse_example_spec(feature_columns, label_key, label_dtype, label_default, 1, weight_column)


def regressor_parse_example_spec(
    feature_columns: Iterable[FeatureColumn],
    label_key: str,
    label_dtype: DTypeLike = float32,
    label_default: Operand | None = None,
    label_dimension: int = 1,
    weight_column: WeightColumn = None,
) -> dict[str, Feature]:
    """The `features` of `parse_example` for a regressor's training data."""
    spec = make_parse_example_spec(feature_columns)
    others: list[tuple[str, Feature]] = [(label_key, FixedLenFeature((label_dimension,), label_dtype, label_default))]
    if weights := as_weight_column(weight_column):
        others += weights.parse_example_spec.items()
    for key, feature in others:
        if key in spec:
            raise ValueError(f"The label and the weight need features of their own, but {key!r} is already in use.")
        spec[key] = feature
    return spec
