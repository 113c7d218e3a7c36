from tests.op_table.case import Case, given

RUN_ERROR = "InvalidArgumentError"


def text(*values):
    return given(list(values), "string")


def table(tf, keys=("a", "b"), values=(1, 2)):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), -1)


def used(tf, made, *keys):
    return [tf.tables_initializer(), made.size(), *map(made.lookup, keys)]


LINES = text(" a  b,c ", "", "é,,x\n")
NUMBERS = given([1.5, -1e10, float("nan"), 0.000123456])

CASES = [
    Case(
        "AsString",
        lambda tf, x: [tf.as_string(x), tf.as_string(x, 2, True), tf.as_string(x, shortest=True, width=9)],
        [NUMBERS],
    ),
    Case(
        "AsString of others",
        lambda tf: [tf.as_string([-1, 20], width=4, fill="0"), tf.as_string(True), tf.as_string(1j)],
    ),
    Case("StringToNumber", lambda tf, x: tf.string_to_number(x), [text(" 1 ", "1e3", "0x10", "-inf", "+.5")]),
    Case("StringToNumber whole", lambda tf, x: tf.string_to_number(x, tf.int64), [text("-99999999999", "007")]),
    Case(
        "StringToNumber too big", lambda tf, x: tf.string_to_number(x, tf.int32), [text("2147483648")], error=RUN_ERROR
    ),
    Case("StringToNumber of a word", lambda tf, x: tf.string_to_number(x), [text("1_0")], error=RUN_ERROR),
    Case("StringJoin", lambda tf, x: tf.string_join([x, "-", x], "é"), [LINES]),
    Case(
        "ReduceJoin",
        lambda tf, x: [tf.reduce_join(x), tf.reduce_join(x, [0, 1]), tf.reduce_join(x, -1, True, ", ")],
        [text(["a", "b"], ["c", "d"])],
    ),
    Case(
        "StringSplit",
        lambda tf, x: [tf.string_split(x), tf.string_split(x, " ,", False), tf.string_split(x, "")],
        [LINES],
    ),
    Case(
        "StringSplitV2",
        lambda tf, x: [tf.strings.split(x), tf.strings.split(x, ","), tf.strings.split(x, maxsplit=1)],
        [LINES],
    ),
    Case(
        "Substr",
        lambda tf, x: [tf.substr(x, 1, 2), tf.substr(x, [-2, 0], [5, 1], unit="UTF8_CHAR")],
        [text("abc", "éab")],
    ),
    Case("Substr past the end", lambda tf, x: tf.substr(x, 4, 1), [text("abc")], error=RUN_ERROR),
    Case("StringLength", lambda tf, x: [tf.strings.length(x), tf.strings.length(x, unit="UTF8_CHAR")], [LINES]),
    Case("StringStrip", lambda tf, x: tf.string_strip(x), [LINES]),
    Case(
        "letter case",
        lambda tf, x: [tf.strings.lower(x), tf.strings.upper(x), tf.strings.upper(x, "utf-8")],
        [text("Éaé B")],
    ),
    Case(
        "StaticRegexReplace",
        lambda tf, x: [
            tf.regex_replace(x, *arguments)
            for arguments in [
                ("b*", "-"),
                (r"(\w)(y)?", r"<\1\2\\\0>"),
                ("[[:punct:] ]+", "_"),
                ("x$", "!"),
                (".", "", False),
            ]
        ],
        [LINES],
    ),
    Case("RegexReplace", lambda tf, x, p: tf.regex_replace(x, p, "."), [LINES, given("[^a-c]", "string")]),
    Case("RegexReplace wrongly", lambda tf, x: tf.regex_replace(x, "(", ""), [LINES], error=RUN_ERROR),
    Case(
        "RegexFullMatch",
        lambda tf, x, p: [tf.strings.regex_full_match(x, each) for each in (".*", p)],
        [LINES, given("a?", "string")],
    ),
    Case(
        "Base64",
        lambda tf, x: [tf.encode_base64(x, True), tf.decode_base64(tf.encode_base64(x))],
        [text("", "??>", "a")],
    ),
    Case("DecodeBase64 wrongly", lambda tf, x: tf.decode_base64(x), [text("a+/b")], error=RUN_ERROR),
    Case(
        "StringToHashBucketFast",
        lambda tf, x: tf.string_to_hash_bucket_fast(x, 2**63 - 1),
        [text(*(bytes(range(255, 255 - size, -1)) for size in (0, 1, 3, 4, 7, 8, 16, 17, 32, 33, 64, 65, 128, 200)))],
    ),
    Case("HashTable", lambda tf, x: used(tf, table(tf), x), [text("b", "z")]),
    Case("HashTable uninitialized", lambda tf, x: table(tf).lookup(x), [text("a")], error="FailedPreconditionError"),
    Case("HashTable in conflict", lambda tf: used(tf, table(tf, ["a", "a"])), error="FailedPreconditionError"),
    Case(
        "index_table",
        lambda tf, x: used(tf, tf.contrib.lookup.index_table_from_tensor(["a", "b"]), x),
        [text("b", "z")],
    ),
    Case(
        "index_table with buckets",
        lambda tf, x: used(tf, tf.contrib.lookup.index_table_from_tensor(["a", "b"], 100), x, tf.string_split(x)),
        [text("b", "z a", "y")],
    ),
    Case(
        "index_table of numbers",
        lambda tf, x: used(tf, tf.contrib.lookup.index_table_from_tensor([7, 5], 100, dtype=tf.int32), x),
        [given([5, 6], "int32")],
    ),
    Case(
        "index_to_string_table",
        lambda tf, i: used(tf, tf.contrib.lookup.index_to_string_table_from_tensor(["a"]), i),
        [given([0, 1], "int64")],
    ),
]

COVERED_ELSEWHERE = {
    "tests/ops/test_strings.py": "ReadFile WriteFile",
    "tests/ops/test_lookup.py": "InitializeTableV2 InitializeTableFromTextFileV2 LookupTableExportV2",
}
