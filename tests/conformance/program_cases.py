"""What programs use beside the graph: MNIST's batches, files, hyperparameters and test cases."""

import gzip
import hashlib
import os
import struct
import unittest

import numpy as np

from tests.conformance.support import raised


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def mnist_arrays():
    """A tiny data set in MNIST's layout, by file name."""
    rng = np.random.RandomState(0)
    arrays = {}
    for split, count in ("train", 23), ("t10k", 6):
        arrays[f"{split}-images-idx3-ubyte"] = rng.randint(0, 256, (count, 8, 9))
        arrays[f"{split}-labels-idx1-ubyte"] = rng.randint(0, 10, count)
    return arrays


def read_mnist(tf, folder, **options):
    for name, array in mnist_arrays().items():
        with gzip.open(os.path.join(folder, name + ".gz"), "wb") as file:
            file.write(idx_bytes(array))
    return tf.contrib.learn.datasets.mnist.read_data_sets(folder, **{"validation_size": 3, **options})


def exactly(*arrays):
    return [[str(a.dtype), a.shape, hashlib.sha256(a.tobytes()).hexdigest()[:12]] for a in arrays]


def outcome(action):
    """What `action` returns, or the class of its error."""
    try:
        return action()
    except Exception as error:
        return type(error).__name__


def case_mnist_splits(tf, tmp):
    options = [{}, {"one_hot": True, "reshape": False}, {"dtype": tf.uint8}, {"validation_size": 0}]
    splits = [split for each in options for split in read_mnist(tf, tmp, **each)]
    return [[split.num_examples, exactly(split.images, split.labels)] for split in splits]


def case_mnist_batches(tf, tmp):
    seen = []
    for shuffle in True, False:
        train = read_mnist(tf, tmp, one_hot=True).train
        np.random.seed(11)
        for size in 0, 7, 7, 7, 19, 5, 20, 45, 3, 3:
            seen.append([exactly(*train.next_batch(size, shuffle=shuffle)), train.epochs_completed])
        seen.append([exactly(train.images, train.labels), np.random.randint(1000)])
    return seen


def case_mnist_seeds(tf, tmp):
    seen = []
    for graph_seed, seed in (None, 7), (5, None), (5, 7), (0, 0), (None, -3), (0, None):
        with tf.Graph().as_default():
            tf.set_random_seed(graph_seed)
            seen.append(read_mnist(tf, tmp, seed=seed).train.next_batch(8)[1])
    return seen


def case_mnist_fake_data_and_refusals(tf, tmp):
    fakes = [read_mnist(tf, tmp, fake_data=True, one_hot=one_hot).test for one_hot in (False, True)]
    batches = [[fake.num_examples, *fake.next_batch(2, fake_data=True)] for fake in fakes]
    return [
        [[count, np.shape(images), np.sum(images), labels] for count, images, labels in batches],
        raised(lambda: read_mnist(tf, tmp, validation_size=24), "24"),
        raised(lambda: read_mnist(tf, tmp, dtype=tf.float64), "float64"),
    ]


def case_gfile_reads_and_writes(tf, tmp):
    path, GFile = os.path.join(tmp, "a"), tf.gfile.GFile
    with GFile(path, "w") as file:
        file.write("one\r\ntwo\n")
        file.write(b"\xc3\xa9x")
        seen = [file.tell(), outcome(file.read)]
    with GFile(path, "ab") as file:
        file.write("!")
    with GFile(path) as file:
        seen += [file.read(3), file.tell(), file.readline(), list(file), file.size(), outcome(lambda: file.write("x"))]
        file.seek(-2, 2)
        seen.append(file.read())
    with GFile(path, "r+") as file:
        seen.append(file.read())
        file.write("new")
    with GFile(path, "rb") as file:
        seen += [file.read(), file.mode]
    absent = GFile(os.path.join(tmp, "absent"))
    return [seen, raised(absent.read, "absent"), raised(GFile(tmp).read), raised(lambda: GFile(path, "rt"))]


def case_gfile_folders(tf, tmp):
    gfile = tf.gfile

    def at(name):
        return os.path.join(tmp, name)

    def matches(*patterns):
        return sorted(os.path.relpath(path, tmp) for path in gfile.Glob([at(pattern) for pattern in patterns]))

    def walked(top, in_order):
        return [[os.path.relpath(d, tmp), subs, sorted(names)] for d, subs, names in gfile.Walk(at(top), in_order)]

    gfile.MakeDirs(at("d/e"))
    for name in "a.txt", "d/b.txt", "d/.hidden", "d/e/c.txt":
        with gfile.Open(at(name), "w") as file:
            file.write(name)
    steps = [
        lambda: [matches("d/*"), matches("*/*.txt", "?.txt"), matches("d/[ab].txt"), matches("d/none")],
        lambda: matches("absent/*"),
        lambda: [sorted(gfile.ListDirectory(at("d"))), walked("d", True), walked("d", False), walked("absent", True)],
        lambda: gfile.ListDirectory(at("a.txt")),
        lambda: [gfile.Stat(at("a.txt")).length, gfile.Stat(at("d")).is_directory, gfile.IsDirectory(at("absent"))],
        lambda: [gfile.MkDir(at("d")), gfile.MakeDirs(at("d/e")), gfile.MakeDirs("")],
        lambda: gfile.MkDir(at("q/r")),
        lambda: gfile.Copy(at("a.txt"), at("d/b.txt")),
        lambda: gfile.Rename(at("a.txt"), at("d/b.txt")),
        lambda: [tf.io.gfile.copy(src=at("a.txt"), dst=at("copy")), gfile.Rename(at("copy"), at("d/b.txt"), True)],
        lambda: gfile.GFile(at("d/b.txt")).read(),
        lambda: gfile.Remove(at("absent")),
        lambda: gfile.DeleteRecursively(at("absent")),
        lambda: gfile.Exists("other://bucket/file"),
        lambda: [gfile.Exists(at("d").encode()), gfile.Exists("file://" + at("d"))],
        lambda: [gfile.Remove(at("a.txt")), gfile.DeleteRecursively(at("d")), os.listdir(tmp)],
    ]
    return [outcome(step) for step in steps]


def case_bytes_and_text(tf, tmp):
    converters = tf.compat.as_bytes, tf.compat.as_text, tf.compat.as_str, tf.compat.as_str_any
    return [outcome(lambda f=f, v=v: f(v)) for f in converters for v in ("\xe9", b"\xc3\xa9", 1)]


def fresh_hparams(tf):
    return tf.contrib.training.HParams(a=1, b=0.5, c="x", d=True, e=[1, 2], f=None)


def case_hparams_parse(tf, tmp):
    texts = ["a=3,b=1,c=two words,d=false,e=[4,5]", "a = 2, b=3e-2,", "d=0", "c=", "e=[]", "e=[1 2, 3],a=2", ""]
    texts += ["e[1]=7", "e=7", "a=[7]", "a=1.5", "z=1", "a=1,a=2", "d=yes", "a"]
    return [outcome(lambda text=text: fresh_hparams(tf).parse(text).values()) for text in texts]


def case_hparams_keep_their_types(tf, tmp):
    def assign(name, value):
        return fresh_hparams(tf).override_from_dict({name: value}).get(name)

    values = 2, 2.0, True, "s", None, [3], (3, 4)
    return {name: [outcome(lambda n=name, v=v: assign(n, v)) for v in values] for name in "abcdefz"}


def case_hparams_as_a_whole(tf, tmp):
    hparams = fresh_hparams(tf)
    seen = [str(hparams), repr(hparams), hparams.to_json(sort_keys=True), hparams.get("z", 3), "a" in hparams]
    seen += [raised(lambda: hparams.add_hparam("a", 1)), raised(lambda: hparams.get("a", "text"))]
    hparams.del_hparam("e")
    hparams.add_hparam("g", 2.0)
    return [seen, hparams.parse_json('{"a": 2, "g": 3}').values(), hasattr(hparams, "e")]


def case_test_case(tf, tmp):
    seen = []

    class Checks(tf.test.TestCase):
        def runTest(self):
            seen.extend([tf.get_default_graph().seed, np.random.rand()])
            count = tf.Variable(1.0)
            with self.test_session() as first:
                seen.append(tf.constant(1).device)
                self.evaluate(count.assign(2.0))
            with self.cached_session(use_gpu=True) as second:
                seen.extend([first is second, count.eval(), tf.constant(1).device])
            checks = [
                ("assertAllEqual", tf.constant([1, 2]), [1, 2], [1, 3], [[1, 2]], 1),
                ("assertAllEqual", [np.nan], [np.nan], [0.0]),
                ("assertAllEqual", tf.constant(["a"]), [b"a"], [b"b"]),
                ("assertAllClose", [1.0, 1.0], [1.0, 1.000001], [1.0, 1.00001], 1.0),
                ("assertAllClose", {"k": [1.0, [2.0]]}, {"k": [1.0, [2.0]]}, {"k": [1.0, [3.0]]}, {"j": 1.0}),
                ("assertAllCloseAccordingToType", np.float16([1]), [1.001], [1.01]),
                ("assertNotAllClose", [1.0], [1.0], [2.0]),
                ("assertAllGreater", tf.constant([1, 2]), 0, 1),
                ("assertAllLessEqual", [1, 2], 2, 1),
                ("assertAllInSet", [1, 2], {1, 2, 3}, {1}),
                ("assertDTypeEqual", tf.constant(1), np.int32, np.int64),
                ("assertShapeEqual", np.zeros(2), tf.constant([1, 2]), tf.constant([1])),
                ("assertDeviceEqual", "/cpu:0", "/device:CPU:0", "/cpu:1"),
                ("assertProtoEquals", "allow_growth: true", tf.GPUOptions(allow_growth=True), tf.GPUOptions()),
            ]
            for name, value, *others in checks:
                check = getattr(self, name)
                seen.append([name] + [outcome(lambda c=check, v=value, o=other: c(v, o)) for other in others])
            seen.append([outcome(lambda o=o: self.assertAllInRange([0, 1], 0, 1, *o)) for o in ([], [True], [0, 1])])
            with self.assertRaisesOpError("feed a value"):
                self.evaluate(tf.placeholder(tf.float32) + 1)

    result = unittest.TestResult()
    Checks().run(result)
    return [seen, [text for _, text in result.errors + result.failures]]


def case_gradient_check(tf, tmp):
    x, w = tf.constant([[1.0, 2.0, 3.0]], tf.float64), tf.constant([1.0, 2.0], tf.float64)
    y, wrong = tf.reduce_sum(x * x) * w, x * tf.stop_gradient(x)
    at = np.array([[3.0, 1.0, 2.0]])
    with tf.Session():
        return [
            tf.test.compute_gradient([x, w], [[1, 3], [2]], y, [2], [at, np.ones(2)]),
            tf.test.compute_gradient_error(x, [1, 3], y, [2]),
            tf.test.compute_gradient_error(x, [1, 3], wrong, [1, 3], at),
        ]
