import pickle

import gpugraph as tf

Processor = tf.contrib.learn.preprocessing.VocabularyProcessor
DOCUMENTS = ["b a a, It's the-end USA 12 a_b CamelCase é", "b c c b It's zz", "x"]


def rows(ids):
    return [row.tolist() for row in ids]


def test_rare_words_are_dropped_and_the_rest_ranked():
    processor = Processor(6, min_frequency=1)
    assert rows(processor.fit_transform(DOCUMENTS)) == [[1, 3, 3, 2, 0, 0], [1, 4, 4, 1, 2, 0], [0] * 6]  # as in TF
    assert list(processor.reverse([[1, 2, 0]])) == ["b It's <UNK>"]


def test_words_split_as_in_tensorflow():
    processor = Processor(12)
    ids = processor.fit_transform(["ABCdef AB1 'q' 你好 a.b CamelCase the-end"])
    assert list(processor.reverse(ids)) == ["AB Cdef AB 1 'q' 你好 a b Camel Case the-end <UNK>"]


def test_a_saved_vocabulary_is_restored_under_either_module_name(tmp_path):
    processor = Processor(3).fit(DOCUMENTS)
    processor.save(tmp_path / "ours")
    foreign = b"tensorflow.contrib.learn.python.learn.preprocessing.text"
    (tmp_path / "theirs").write_bytes(pickle.dumps(processor, 2).replace(Processor.__module__.encode(), foreign))
    for name in ("ours", "theirs"):
        assert rows(Processor.restore(tmp_path / name).transform(["a new b"])) == [[2, 0, 1]]
