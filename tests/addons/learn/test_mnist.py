"""Files and downloads. The splits and batches are compared with TF's in the conformance cases."""

import gzip
import hashlib
import http.server
import os
import threading

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.addons.learn import download, mnist_files
from gpugraph.examples.tutorials.mnist import input_data
from tests.conformance.program_cases import idx_bytes, mnist_arrays

ARRAYS = mnist_arrays()
ZIPPED = {name: gzip.compress(idx_bytes(array), mtime=0) for name, array in ARRAYS.items()}
IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/").removesuffix(".gz")
        self.server.asked.append(name)
        if name not in self.server.files:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(ZIPPED[name])))
        self.end_headers()
        self.wfile.write(self.server.files[name])

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """A local source with known checksums, in place of the default one."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.url = dict(ZIPPED), [], f"http://127.0.0.1:{server.server_port}/"
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in ZIPPED.items()}
        monkeypatch.setattr(mnist_files, "CHECKSUMS", {server.url: checksums})
        monkeypatch.setattr(mnist_files, "DEFAULT_SOURCE_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def read(server, tmp_path):
    return lambda directory=tmp_path, **options: input_data.read_data_sets(
        directory, dtype=tf.uint8, reshape=False, validation_size=0, source_url=server.url, **options
    )


def assert_is_the_data(mnist):
    loaded = mnist.train.images[..., 0], mnist.train.labels, mnist.test.images[..., 0], mnist.test.labels
    np.testing.assert_equal(loaded, tuple(ARRAYS.values()))


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("suffix", [".gz", ""])
@pytest.mark.parametrize("separator", ["-", "."])
def test_every_spelling_is_found(read, server, tmp_path, zipped, suffix, separator):
    for name, content in ZIPPED.items():
        path = tmp_path / (name.replace("-idx", f"{separator}idx") + suffix)
        path.write_bytes(content if zipped else gzip.decompress(content))
    assert_is_the_data(read())
    assert not server.asked


def test_absent_files_are_downloaded_once(read, server, tmp_path, capsys):
    directory = tmp_path / "new" / "directory"
    assert_is_the_data(read(directory))
    assert f"{IMAGES}.gz: 100%" in capsys.readouterr().err
    (directory / f"{LABELS}.gz").unlink()
    assert_is_the_data(read(directory))
    assert server.asked == [*ZIPPED, LABELS]
    assert sorted(os.listdir(directory)) == sorted(f"{name}.gz" for name in ZIPPED)


@pytest.mark.parametrize(
    ("content", "known_source", "message"),
    [
        (gzip.compress(idx_bytes(ARRAYS[IMAGES]), mtime=1), True, "SHA-256"),
        (ZIPPED[IMAGES][:100], False, "truncated"),
        (b"<html>Sign in</html>", False, "HTML"),
    ],
    ids=["altered", "cut off", "a page"],
)
def test_a_bad_download_leaves_nothing(read, server, tmp_path, content, known_source, message):
    server.files[IMAGES] = content
    if not known_source:
        mnist_files.CHECKSUMS.clear()
    with pytest.raises(tf.errors.DataLossError, match=f"{IMAGES}.gz: .*{message}"):
        read()
    assert not os.listdir(tmp_path)


def test_another_source_needs_no_checksums(read):
    mnist_files.CHECKSUMS.clear()
    assert_is_the_data(read())


def test_a_failed_download_says_where_the_file_goes(read, server, tmp_path):
    del server.files[IMAGES]
    with pytest.raises(tf.errors.UnavailableError, match="404") as caught:
        read()
    assert str(tmp_path / f"{IMAGES}.gz") in caught.value.message
    assert not os.listdir(tmp_path)


def test_an_oversized_download_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(tf.errors.DataLossError, match="limit of 100"):
        read()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (IMAGES, ZIPPED[IMAGES][:-20], "truncated"),
        (IMAGES, ZIPPED[LABELS], "not images"),
        (LABELS, idx_bytes(ARRAYS[LABELS][1:]), "22 labels"),
        (LABELS, idx_bytes(np.arange(23)), "the label 22"),
    ],
    ids=["cut off", "swapped", "short", "too many classes"],
)
def test_a_damaged_file_is_named_and_kept(read, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(tf.errors.DataLossError, match=f"{name}: .*{message}"):
        read(one_hot=True)
    assert (tmp_path / name).read_bytes() == content


def test_loading_keeps_the_programs_numpy_seed(read):
    def first_batch():
        np.random.seed(3)
        return read().train.next_batch(20)[0]

    np.testing.assert_array_equal(first_batch(), first_batch())


def test_open_files_are_extracted(read, tmp_path):
    read()
    mnist = tf.contrib.learn.datasets.mnist
    with tf.gfile.Open(tmp_path / f"{IMAGES}.gz", "rb") as images, open(tmp_path / f"{LABELS}.gz", "rb") as labels:
        np.testing.assert_array_equal(mnist.extract_images(images), ARRAYS[IMAGES][..., None])
        np.testing.assert_array_equal(mnist.extract_labels(labels, True, 12), np.eye(12)[ARRAYS[LABELS]])


def test_keras_loader_prefers_its_archive_to_a_download(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    train, test = tf.keras.datasets.mnist.load_data()
    np.testing.assert_equal([*train, *test], list(ARRAYS.values()))

    archive = tmp_path / "datasets" / "mnist.npz"
    np.savez(archive, x_train=[1], y_train=[2], x_test=[3], y_test=[4])
    np.testing.assert_equal(tf.keras.datasets.mnist.load_data(), (([1], [2]), ([3], [4])))

    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(tf.errors.DataLossError, match=r"mnist\.npz"):
        tf.keras.datasets.mnist.load_data()
