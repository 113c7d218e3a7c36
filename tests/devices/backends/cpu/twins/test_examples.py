import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.formats import records
from gpugraph.inputs.parsing.columns import MISSING, example_values, feature_indices
from tests.devices.backends.cpu.twins.checks import assert_alike


def test_records_up_to_any_damage(random):
    data = b"head" + b"".join(records.framed(random.bytes(size)) for size in (0, 1, 8, 29))
    if TWINS["intact_records"](data, 4) is NotImplemented:
        pytest.skip("this CPU has no instruction for the checksum")
    for at in range(len(data) + 1):
        for damaged in (data[:at], data[:at] + b"\xfe" + data[at + 1 :]):
            assert TWINS["intact_records"](damaged, 4) == records.intact_records.__wrapped__(damaged, 4)


def serialized_example(random):
    example = tf.train.Example()
    lists = {
        "bytes_list": lambda: random.bytes(random.choice([0, 3, 200])),
        "float_list": lambda: random.choice([1.5, np.nan, -3e-39]),
        "int64_list": lambda: int(random.choice([0, 300, -1, -(2**63)])),
    }
    for kind, draw in lists.items():
        for key in (kind, kind[:2]):
            count = random.randint(-2, 4)
            feature = example.features.feature[key] if count > -2 else None  # with -1, it has no list
            if count >= 0:
                getattr(feature, kind).SetInParent()
                getattr(feature, kind).value.extend(draw() for _ in range(count))
    return example.SerializeToString()


def test_examples_are_read_as_protobuf_reads_them_or_left_to_it(random):
    wanted = [("bytes_list", object), ("float_list", "f"), ("int64_list", "q"), ("int64_list", "q"), ("absent", "f")]
    wanted = [(key, np.dtype(dtype)) for key, dtype in wanted]
    texts = [b"", *(serialized_example(random) for _ in range(40))]

    def is_read(batch):
        found = TWINS["example_values"](np.array(batch, object), wanted, ())
        if found is not NotImplemented:
            np.testing.assert_equal(found, example_values.__wrapped__(np.array(batch, object), wanted, ()))
        return found is not NotImplemented

    assert is_read(texts)
    assert all(is_read([text]) and is_read([text, text]) for text in texts)
    assert not is_read([*texts, texts[1] + texts[2]])
    assert TWINS["example_values"](np.array(texts, object), [("float_list", np.dtype("q"))], ()) is NotImplemented
    outcomes = set()
    for text in texts[1:] * 20:
        at = random.randint(len(text))
        damaged = text[:at] + random.bytes(1) + text[at + 1 : random.choice([len(text), at], p=[0.9, 0.1])]
        outcomes.add(is_read([b"", damaged]))
    assert outcomes == {True, False}


def test_more_keys_than_buckets_are_told_apart():
    example = tf.train.Example()
    for number in range(600):
        example.features.feature[f"key{number}"].int64_list.value.append(number)
    wanted = [(f"key{number}", np.dtype(np.int64)) for number in range(600)]
    found = TWINS["example_values"](np.array([example.SerializeToString()], object), wanted, ())
    assert [values.item() for _, _, values in found] == list(range(600))


def test_the_indices_of_sparse_features():
    assert_alike(feature_indices, np.array([2, MISSING, 0, 3, 1]), 6)
