"""TensorLists and optionals."""

from importlib import import_module

from tests.op_table.case import FLOAT32, Case, fixed, normal, raw
from tests.op_table.special.exclusions import ERROR, Exclusion

LIMITS = {
    "second": "the first derivatives are made of these same ops",
    "graph": "the gradients take the elements' shapes from other tensors",
}


def row(name, build, *inputs, error=None, **limits):
    def with_lists(tf, *tensors):
        return build(tf, import_module(tf.__name__ + ".python.ops.list_ops"), *tensors)

    return Case(name, with_lists, inputs, dtypes=FLOAT32, error=error, limits={**LIMITS, **limits})


def as_stack(tf, lists, x, y):
    pushed = lists.tensor_list_push_back(lists.tensor_list_push_back(lists.empty_tensor_list([2], x.dtype), x), y)
    rest, last = lists.tensor_list_pop_back(pushed, x.dtype)
    return last, lists.tensor_list_stack(rest, x.dtype), lists.tensor_list_length(rest)


def by_index(tf, lists, x, y):
    changed = lists.tensor_list_set_item(lists.tensor_list_from_tensor(x, [2]), 1, y)
    first = lists.tensor_list_get_item(changed, 0, x.dtype)
    return first, lists.tensor_list_gather(changed, [2, 1], x.dtype), lists.tensor_list_element_shape(changed, tf.int32)


def with_gaps(tf, lists, x):
    reserved = lists.tensor_list_scatter(x, [2, 0], input_handle=lists.tensor_list_reserve([None], 4, x.dtype))
    scattered = lists.tensor_list_resize(lists.tensor_list_scatter(x, [3, 0], [3]), 5)
    return [lists.tensor_list_stack(each, x.dtype) for each in (reserved, scattered)]


def in_pieces(tf, lists, x):
    pieces = lists.tensor_list_split(x, [None, 2], [1, 3])
    return lists.tensor_list_concat(pieces, x.dtype), lists.tensor_list_get_item(pieces, 1, x.dtype)


def in_a_loop(tf, lists, x):
    rows = lists.tensor_list_from_tensor(x, [2])

    def step(i, out):
        row = lists.tensor_list_get_item(rows, i, x.dtype)
        return i + 1, tf.cond(i > 0, lambda: lists.tensor_list_push_back(out, row * row), lambda: out)

    filled = tf.while_loop(lambda i, _: i < 3, step, [0, lists.empty_tensor_list([2], x.dtype)])[1]
    return lists.tensor_list_stack(filled, x.dtype)


def rarer(tf, lists, x):
    rows = raw(tf, "TensorListScatter", x, [1, 0], [2])
    both = raw(tf, "TensorListPushBackBatch", tf.stack([rows, rows]), x)
    joined = raw(
        tf, "TensorListConcatLists", both[1], tf.add_n([rows, rows, tf.zeros_like(rows)]), element_dtype=x.dtype
    )
    return list(raw(tf, "TensorListConcat", joined, element_dtype=x.dtype, element_shape=[2]))


def optional(tf, lists, x):
    some = raw(tf, "OptionalFromValue", [x])
    held = raw(tf, "OptionalGetValue", some, output_types=[x.dtype], output_shapes=[[2]])
    return [*held, *(raw(tf, "OptionalHasValue", each) for each in (some, raw(tf, "OptionalNone")))]


def popped_when_empty(tf, lists):
    return lists.tensor_list_pop_back(lists.empty_tensor_list([], tf.float32), tf.float32)[1]


def read_past_the_end(tf, lists, x):
    return lists.tensor_list_get_item(lists.tensor_list_from_tensor(x, []), 2, x.dtype)


CASES = [
    row("push and pop", as_stack, normal(2), normal(2)),
    row("by index", by_index, normal(3, 2), normal(2)),
    row("with gaps", with_gaps, normal(2, 3)),
    row("split and concat", in_pieces, normal(4, 2)),
    row("in a loop", in_a_loop, normal(3, 2), tf_gradient="TensorFlow cannot take it through a cond"),
    row("several lists", rarer, fixed(normal(2, 2))),
    row("optionals", optional, fixed(normal(2))),
    row("pop from an empty list", popped_when_empty, error="InvalidArgumentError"),
    row("past the end", read_past_the_end, normal(2), error="InvalidArgumentError"),
]

EXCLUSIONS = [
    Exclusion(
        "TensorFlow refuses every probe of this row, whatever its values.", {"tensor_lists": "several lists"}, (ERROR,)
    )
]
