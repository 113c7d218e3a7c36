"""`confusion_matrix`."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.weighting import remove_squeezable_dimensions
from gpugraph.ops.array import filling, joining
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.control_flow.assertions import assert_less, assert_non_negative
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_max


def confusion_matrix(
    labels: Operand,
    predictions: Operand,
    num_classes: Operand | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    weights: Operand | None = None,
) -> Tensor:
    """How often each label (row) met each prediction (column), or the sum of those weights."""
    with name_scope(name, "confusion_matrix", [predictions, labels, num_classes, weights]):
        labels, predictions = remove_squeezable_dimensions(
            convert_to_tensor(labels, name="labels"), convert_to_tensor(predictions, name="predictions")
        )
        predictions = cast(predictions, dtypes.int64)
        classes = {"labels": cast(labels, dtypes.int64), "predictions": predictions}
        for role, each in classes.items():
            check = assert_non_negative(each, message=f"`{role}` must hold no negative values.")
            classes[role] = with_dependencies([check], each)
        if num_classes is None:
            num_classes = maximum(reduce_max(classes["predictions"]), reduce_max(classes["labels"])) + 1
        else:
            limit = cast(num_classes, dtypes.int64)
            for role, each in classes.items():
                check = assert_less(each, limit, message=f"`{role}` must be less than num_classes.")
                classes[role] = with_dependencies([check], each)
        if weights is not None:
            weights = convert_to_tensor(weights, name="weights")
            classes["predictions"].shape.assert_is_compatible_with(weights.shape)
            weights = cast(weights, dtype)
        shape = joining.stack([num_classes, num_classes])
        pairs = joining.stack(list(classes.values()), 1)
        counts = filling.ones_like(classes["predictions"], dtype) if weights is None else weights
        sparse = pairs, counts, cast(shape, dtypes.int64)
        zeros = filling.zeros(cast(shape, dtypes.int32), dtype)
        return make_tensor("SparseTensorDenseAdd", *sparse, zeros)
