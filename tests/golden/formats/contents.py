"""What the recorded files hold. Both record.py, on Python 3.7, and the tests import this."""

import numpy as np

NUMBERS = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "bool"]
NUMBERS += ["complex64", "complex128"]
V1_DTYPES = [*NUMBERS, "strings", "scalar", "层/权重"]
RECORDS = [b"first", b"", bytes(range(256)) * 3]

# name -> value, and the (number of parts, axis) it is split into
PARTITIONED = {
    "columns": (np.arange(2 * 200, dtype="int32").reshape(2, 200), (3, 1)),
    "rows": (np.arange(15, dtype="float32").reshape(5, 3), (2, 0)),
}


def numbers(dtype):
    values = np.array([[0, 1, -2], [3, -100, 127]])
    return (values * (1 - 0.5j) if "complex" in dtype else values).astype(dtype)


def tensors():
    return {
        **{dtype: numbers(dtype) for dtype in NUMBERS},
        "strings": np.array([[b"", b"a\0"], [b"\xff" * 200, "字".encode()]], object),
        "string": np.array(b"one", object),
        "no_strings": np.empty((0,), object),
        "scalar": np.array(7, "int64"),
        "empty": np.zeros((0, 3), "float32"),
        "层/权重": np.array([np.nan, np.inf, -0.0], "float32"),
    }


def many_tensors():
    return {f"{i * 7919 % 100003:06}/{'x' * 400}": np.array(i, "int32") for i in range(2000)}


def proto_cases():
    """name -> the value and shape given to make_tensor_proto."""
    cases = {name: (value, None) for name, value in tensors().items() if name.isascii()}
    for dtype in [*NUMBERS, "uint32", "uint64"]:
        cases[dtype] = (numbers(dtype), None)
        cases[f"{dtype}_scalar"] = (numbers(dtype)[0, 2], None)
        cases[f"{dtype}_filled"] = (numbers(dtype)[1, 1], (2, 2))
        cases[f"{dtype}_padded"] = (numbers(dtype)[1], (5,))
    return cases


def schema_facts(descriptors):
    """One line for each field and enum value that can be reached from these messages."""
    facts, seen, pending = set(), set(), list(descriptors)
    while pending:
        message = pending.pop()
        if message.full_name in seen:
            continue
        seen.add(message.full_name)
        for field in message.fields:
            target = field.message_type or field.enum_type
            repeated = field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED
            words = [field.full_name, field.number, target.full_name if target else f"type{field.type}"]
            words += ["repeated"] * repeated + ["map"] * message.GetOptions().map_entry
            words += [f"oneof:{field.containing_oneof.name}"] if field.containing_oneof else []
            facts.add(" ".join(map(str, words)))
            if field.message_type:
                pending.append(field.message_type)
            elif field.enum_type:
                facts.update(f"{target.full_name}.{value.name} {value.number}" for value in target.values)
    return {fact.replace("tensorflow.", "") for fact in facts}
