import gzip
import zlib

from tests.op_table.case import Case, given, ints, raw

RUN_ERROR = "InvalidArgumentError"
TRUE_SHAPES = {"graph": "the buckets are matrices, which TF's static shapes deny"}
SIZES = (0, 1, 3, 4, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 200)
OF_EVERY_SIZE = [bytes(range(255, 255 - size, -1)) for size in SIZES]
BROKEN = b"a\xe2\x82b\xf0\x9f\xed\xa0\x80\xc0\x80\x01\xef\xbf\xbd\xe2"


def text(*values):
    return given(list(values), "string")


def decoded(tf, x, encoding, **options):
    return list(raw(tf, "UnicodeDecodeWithOffsets", x, input_encoding=encoding, **options))


def sequence(tf, *steps):
    def feature(values):
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    lists = {"pairs": [[step[0], 9] for step in steps if step], "any": steps}
    lists = {key: tf.train.FeatureList(feature=list(map(feature, values))) for key, values in lists.items()}
    context = tf.train.Features(feature={"id": feature([len(steps)])} if steps else {})
    example = tf.train.SequenceExample(context=context, feature_lists=tf.train.FeatureLists(feature_list=lists))
    return example.SerializeToString(deterministic=True)


def sequences(tf, allow_missing=True):
    context = {"id": tf.FixedLenFeature([], tf.int64, -1), "none": tf.VarLenFeature(tf.string)}
    lists = {
        "pairs": tf.FixedLenSequenceFeature([2], tf.int64),
        "absent": tf.FixedLenSequenceFeature([], tf.string, allow_missing),
        "any": tf.VarLenFeature(tf.int64),
    }
    return tf.io.parse_sequence_example(
        [sequence(tf, [1, 2], [], [3]), sequence(tf), sequence(tf, [4])], context, lists
    )


def dense_table(tf, keys, empty, deleted):
    keys = tf.constant(keys, tf.string if isinstance(empty, str) else tf.int64)
    table = tf.lookup.experimental.DenseHashTable(keys.dtype, tf.int64, -1, empty, deleted, 4)
    filling = [table.insert(keys[:3], [1, 2, 3]), table.insert(keys[2:], [4, 5, 6]), table.remove(keys[1:2])]
    return [*filling, table.size(), table.lookup(keys), [tf.reshape(each, [-1]) for each in table.export()]]


def first_version(op_type, *inputs, default=-1, values=(1, 2), **attrs):
    def build(tf):
        fallback, given_values = tf.constant(default, tf.int64), tf.constant(values, tf.int64)
        types = {} if inputs else {"key_dtype": tf.string}
        table = raw(tf, op_type, *inputs, value_dtype=tf.int64, **types, **attrs)
        filling = raw(
            tf, "InitializeTable" if op_type == "HashTable" else "LookupTableInsert", table, ["a", "b"], given_values
        )
        return [filling, raw(tf, "LookupTableSize", table), raw(tf, "LookupTableFind", table, ["b", "z"], fallback)]

    return build


def imported_and_exported(tf):
    table = raw(tf, "MutableHashTable", key_dtype=tf.string, value_dtype=tf.int64, shared_name="t")
    filling = raw(tf, "LookupTableImport", table, ["a"], tf.constant([5], tf.int64))
    return [filling, tf.identity(table), list(raw(tf, "LookupTableExport", table, Tkeys=tf.string, Tvalues=tf.int64))]


def bucketed(tf, keys):
    lookup = tf.contrib.lookup
    specs = lookup.FastHashSpec, lookup.HasherSpec("legacy", None), lookup.StrongHashSpec((1, 2))
    tables = [lookup.IdTableWithHashBuckets(None, 100, spec) for spec in specs]
    return [[table.lookup(keys), table.size()] for table in tables]


def there_and_back(tf, x):
    serialized = tf.serialize_tensor(x)
    return [serialized, tf.parse_tensor(serialized, x.dtype)]


def shape_fields(tf):
    names, types = ["dim", "unknown_rank"], [tf.string, tf.bool]
    messages = [b"\x12\x02\x08\x03\x12\x02\x08\x04", b"\x18\x01"]
    sizes, values = tf.io.decode_proto(messages, "tensorflow.TensorShapeProto", names, types)
    return [sizes, values, tf.io.encode_proto(sizes, values, names, "tensorflow.TensorShapeProto")]


CASES = [
    Case("StringToHashBucket", lambda tf, x: tf.string_to_hash_bucket(x, 2**63 - 1), [text(*OF_EVERY_SIZE)]),
    Case(
        "StringToHashBucketStrong",
        lambda tf, x: tf.string_to_hash_bucket_strong(x, 2**63 - 1, [98765, -132]),
        [text(*OF_EVERY_SIZE)],
    ),
    Case(
        "Fingerprint",
        lambda tf, x, words: [tf.fingerprint(each) for each in (x, words, words[:, 0])],
        [ints(3, 2, 5), text(["a", "bc"], ["", "d"])],
    ),
    Case("Fingerprint by another method", lambda tf: tf.fingerprint([1], "md5"), error="ValueError"),
    Case(
        "UnsortedSegmentJoin",
        lambda tf, x: [
            tf.strings.unsorted_segment_join(x, [2, 0, 2], 4, "-"),
            tf.strings.unsorted_segment_join(x, [[1, 0], [1, 1], [0, 1]], 2),
        ],
        [text(["", "a"], ["b", "c"], ["d", ""])],
    ),
    Case("UnsortedSegmentJoin outside", lambda tf: tf.strings.unsorted_segment_join(["a"], [1], 1), error=RUN_ERROR),
    Case(
        "patterns of RE2",
        lambda tf, x: [tf.regex_replace(x, p, r"<\0>") for p in (r"\p{Lu}", r"(?i)é", r"\Q.\E", r"[[:^alpha:]]*", "")],
        [text("aÉé.B", "")],
    ),
    Case("DecodeBase64 half padded", lambda tf: tf.decode_base64("QQ="), error=RUN_ERROR),
    Case(
        "UnicodeDecodeWithOffsets",
        lambda tf, x: [
            decoded(tf, x, "UTF-8", replacement_char=63),
            decoded(tf, x, "utf8", errors="ignore", replace_control_characters=True),
        ],
        [text("aé€😀", "", BROKEN)],
    ),
    Case(
        "other encodings",
        lambda tf: [
            decoded(tf, [b"\xff\xfea\x00b\x00"], "UTF-16"),
            decoded(tf, [b"\x00a"], "UTF-16"),
            decoded(tf, [b"\xfe\xff\x00a\xd8\x00\x00b\x00"], "UTF-16-BE"),
            decoded(tf, [b"a\x82\xa0\x82"], "shift_jis"),
        ],
    ),
    Case("strict decoding", lambda tf: decoded(tf, [BROKEN], "UTF-8", errors="strict"), error=RUN_ERROR),
    Case("unknown encoding", lambda tf: decoded(tf, ["a"], "hex"), error=RUN_ERROR),
    Case(
        "UnicodeEncode",
        lambda tf: [
            raw(
                tf,
                "UnicodeEncode",
                [97, 0xD800, 0x1F600, -1, 0x110000],
                [0, 0, 3, 5],
                output_encoding=to,
                errors=errors,
            )
            for to, errors in (("UTF-8", "replace"), ("UTF-32-BE", "ignore"))
        ],
    ),
    Case(
        "UnicodeTranscode", lambda tf, x: tf.strings.unicode_transcode(x, "UTF-8", "UTF-16-BE"), [text("é😀", BROKEN)]
    ),
    Case(
        "UnicodeScript",
        lambda tf, x: tf.strings.unicode_script(x),
        [given([-1, 0, 65, 0x300, 0x3B1, 0x3042, 0x4E00, 0xE000, 0x10FFFF, 0x110000], "int32")],
    ),
    Case(
        "SerializeTensor",
        lambda tf, *inputs: [there_and_back(tf, each) for each in inputs],
        [ints(2, 3), text("a", "")],
    ),
    Case("ParseTensor as another dtype", lambda tf: tf.parse_tensor(tf.serialize_tensor(1), tf.int64), error=RUN_ERROR),
    Case("ParseTensor of rubbish", lambda tf: tf.parse_tensor("rubbish", tf.int64), error=RUN_ERROR),
    Case(
        "DecodeCompressed",
        lambda tf: [
            tf.decode_compressed([compress(b"abc" * 9), compress(b"")], kind)
            for kind, compress in (("GZIP", gzip.compress), ("ZLIB", zlib.compress), ("", bytes))
        ],
    ),
    Case("DecodeCompressed of rubbish", lambda tf: tf.decode_compressed("rubbish", "ZLIB"), error="DataLossError"),
    Case(
        "DecodeJSONExample",
        lambda tf, x: tf.decode_json_example(x),
        [text('{"features": {"feature": {"a": {"bytesList": {"value": ["YQ=="]}}}}}', "{}")],
    ),
    Case("DecodeJSONExample of rubbish", lambda tf: tf.decode_json_example("{]"), error=RUN_ERROR),
    Case(
        "DecodePaddedRaw",
        lambda tf, x: [
            raw(tf, "DecodePaddedRaw", each, 4, out_type=to) for each, to in ((x, tf.uint8), (x[1], tf.int16))
        ],
        [text("abcde", "efg")],
    ),
    Case("ParseSequenceExample", sequences),
    Case("ParseSequenceExample without a list", lambda tf: sequences(tf, False), error=RUN_ERROR),
    Case("DecodeProtoV2", shape_fields),
    Case("dense table", lambda tf: dense_table(tf, [11, 12, 19, 27, -5], 0, -1), limits=TRUE_SHAPES),
    Case(
        "dense table of words",
        lambda tf: dense_table(tf, ["a", "b", "hello world", "c", "d"], "", "$"),
        limits=TRUE_SHAPES,
    ),
    Case(
        "dense table of pairs",
        lambda tf: dense_table(tf, [[1, 2], [3, 4], [5, -6], [0, 1], [9, 9]], [0, 0], [1, 1]),
        limits=TRUE_SHAPES,
    ),
    Case("dense table given its empty key", lambda tf: dense_table(tf, [1, 2, 0, 3, 4], 0, -1), error=RUN_ERROR),
    Case("hash buckets alone", bucketed, [text("a", "bc")]),
    Case("HashTable", first_version("HashTable")),
    Case("MutableHashTable", first_version("MutableHashTable")),
    Case(
        "MutableHashTableOfTensors",
        first_version("MutableHashTableOfTensors", default=[0, 0], values=[[1, 2], [3, 4]], value_shape=[2]),
    ),
    Case(
        "MutableDenseHashTable",
        first_version("MutableDenseHashTable", "<none>", initial_num_buckets=8),
        reference=first_version("MutableHashTable"),
    ),
    Case("LookupTableImport", imported_and_exported),
]

INTERPRETED = {"there is no instruction for a sort or a search": "UnicodeScript"}

COVERED_ELSEWHERE = {"tests/ops/test_vocabulary_files.py": "InitializeTableFromTextFile"}
