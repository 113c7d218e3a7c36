"""Keras models in Sessions: training, weights, configs, the backend's Session, and bad input."""

import hashlib
import tarfile

import numpy as np
import pytest

import gpugraph as tf
from gpugraph import keras
from gpugraph.formats import protos
from gpugraph.keras import backend as K
from gpugraph.keras import layers as L

X = np.random.RandomState(0).randn(4, 3, 2).astype("float32")


def test_a_model_trains_in_a_session_and_is_checkpointed(tmp_path):
    def build():
        tf.reset_default_graph()
        tf.set_random_seed(1)
        return keras.Sequential([L.Flatten(input_shape=(3, 2)), L.BatchNormalization(momentum=0.5), L.Dense(1)])

    model = build()
    loss = tf.reduce_mean(keras.losses.mse(X[:, 0, :1], model.output))
    step = [tf.train.AdamOptimizer(0.1).minimize(loss), model.updates]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        losses = [sess.run([loss, step], {model.input: X, K.learning_phase(): 1})[0] for _ in range(30)]
        trained = model.predict(X, 3)
        np.testing.assert_allclose(model.layers[1].get_weights()[2], X.reshape(4, 6).mean(0), atol=1e-5)
        path = tf.train.Checkpoint(model=model).write(str(tmp_path / "model"))
    assert losses[-1] < 0.1 * losses[0]
    assert "model/layer_with_weights-1/kernel/.ATTRIBUTES/VARIABLE_VALUE" in dict(tf.train.list_variables(path))
    model = build()
    tf.train.Checkpoint(model=model).restore(path).run_restore_ops(K.get_session())
    np.testing.assert_allclose(model.predict(X), trained, rtol=1e-5)


@pytest.mark.slow
def test_copies_compute_alike():
    x = keras.Input((3, 2))
    inner = keras.Sequential(
        [L.Conv1D(2, 1, kernel_constraint="max_norm", input_shape=(3, 2)), L.ZeroPadding1D((1, 0))]
    )
    sequence, *states = L.RNN([L.GRUCell(2), L.SimpleRNNCell(2)], True, True)(inner(x))
    both = L.Bidirectional(L.SimpleRNN(2))(L.TimeDistributed(L.Dense(2))(sequence), initial_state=states)
    model = keras.Model(x, L.concatenate([both[:, :3] * 2.0, L.GlobalMaxPool1D()(inner(x))]))
    for copy in (keras.models.model_from_json(model.to_json()), keras.models.clone_model(model)):
        assert not set(copy.weights) & set(model.weights)
        copy.set_weights(model.get_weights())
        np.testing.assert_allclose(copy.predict(X), model.predict(X), rtol=1e-5)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: L.Conv2DTranspose(2, 3, 2, output_padding=1), (4, 5, 3)),
        (lambda: L.DepthwiseConv2D(2, depth_multiplier=2), (4, 5, 3)),
        (lambda: L.LocallyConnected1D(2, 2), (4, 3)),
        (lambda: L.AvgPool2D(), (4, 5, 3)),
        (lambda: L.Cropping2D((1, (0, 2))), (4, 5, 3)),
        (lambda: L.UpSampling1D(3), (4, 3)),
        (lambda: L.SpatialDropout1D(0.1), (4, 3)),
        (lambda: L.LayerNormalization(), (4, 3)),
        (lambda: L.Embedding(5, 2), (4,)),
        (lambda: L.Lambda(lambda x: x[:, 0]), (4, 3)),
        (lambda: L.ActivityRegularization(0.1), (4,)),
        (lambda: L.Bidirectional(L.SimpleRNN(2, return_sequences=True)), (4, 3)),
        (lambda: L.ConvLSTM2D(2, 2), (2, 4, 5, 3)),
        (lambda: keras.Sequential([L.Permute((2, 1)), L.Dense(2)]), (4, 3)),
    ],
)
def test_a_layer_from_a_config_gives_the_shape_that_was_computed(make, shape):
    layer = make()
    copy = L.deserialize(L.serialize(layer))
    assert copy(keras.Input(shape)).shape.as_list() == layer.compute_output_shape((None, *shape)).as_list()


@pytest.mark.parametrize(
    ("kind", "plain", "convert"),
    [
        (L.CuDNNLSTM, lambda: L.LSTM(2, recurrent_activation="sigmoid"), lambda bias: bias.reshape(2, -1).sum(0)),
        (L.CuDNNGRU, lambda: L.GRU(2, recurrent_activation="sigmoid", reset_after=True), lambda b: b.reshape(2, -1)),
    ],
)
@pytest.mark.slow
def test_cudnn_layers_equal_the_plain_ones(kind, plain, convert):
    first, second = kind.from_config(kind(2, bias_initializer="normal").get_config()), plain()
    outputs = [first(X), second(X)]
    *kernels, bias = first.get_weights()
    second.set_weights([*kernels, convert(bias)])
    np.testing.assert_allclose(*K.batch_get_value(outputs), atol=1e-6)


def test_a_stateful_model_goes_on_until_it_is_reset():
    model = keras.Sequential([L.SimpleRNN(2, stateful=True, batch_input_shape=(4, None, 2))])
    whole = model.predict(X)
    model.reset_states()
    model.predict(X[:, :1])
    np.testing.assert_allclose(model.predict(X[:, 1:]), whole, atol=1e-6)


def test_freezing_reaches_the_inner_layers():
    model = keras.Sequential([L.Dense(2, weights=[np.eye(2), [1, 2]]), L.BatchNormalization()])
    model.build((None, 2))
    assert (len(model.trainable_weights), len(model.updates)) == (4, 2)
    model.trainable = False
    assert (model.layers[0].trainable_weights, len(model.non_trainable_weights), model.updates) == ([], 6, [])
    assert model.get_weights()[1].tolist() == [1, 2]
    assert isinstance(tf.layers.Dense(1), L.Layer)


def test_updates_belong_to_the_inputs_of_their_call():
    model = keras.Sequential([L.BatchNormalization(input_shape=(2,))])
    x = tf.ones([3, 2])
    model(x)
    assert [model.get_updates_for(each) for each in (model.input, x, None)] == [
        model.updates[:2],
        model.updates[2:],
        [],
    ]


@pytest.mark.parametrize("name", ["weights.h5", "weights"])
def test_weights_go_through_files(name, tmp_path):
    def build(units):
        return keras.Sequential([L.Dense(2, input_shape=(3, 2)), L.Flatten(), L.Dense(units)])

    if name.endswith("h5"):
        pytest.importorskip("h5py")
    model, copy, other = build(1), build(1), build(2)
    model.save_weights(tmp_path / name)
    copy.load_weights(tmp_path / name)
    np.testing.assert_equal(copy.get_weights(), model.get_weights())
    before = other.get_weights()
    with pytest.raises(ValueError if name.endswith("h5") else tf.errors.InvalidArgumentError, match="shapes"):
        other.load_weights(tmp_path / name)
    np.testing.assert_equal(other.get_weights(), before)


def test_a_function_updates_after_it_computes():
    total, x = K.variable([1, 2]), K.placeholder(ndim=1)
    step = K.function([x], [total * x], [(total, total + x)])
    assert [step([[2, 2]])[0].tolist() for _ in range(2)] == [[2, 4], [6, 8]]
    K.set_value(total, [0, 1])
    assert step([tf.ones([2])])[0].tolist() == [0, 1]
    assert K.get_value(total).tolist() == [1, 2]
    with K.learning_phase_scope(1):
        assert K.in_train_phase("training", "inference") == "training"
    assert not K.eval(K.learning_phase())


def test_get_file_checks_and_unpacks(tmp_path):
    (tmp_path / "words.txt").write_text("a b")
    archive = tmp_path / "source.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(tmp_path / "words.txt", "corpus/words.txt")
    options = {"origin": archive.as_uri(), "untar": True, "cache_dir": str(tmp_path / "cache")}
    with pytest.raises(tf.errors.DataLossError, match="its hash is"):
        keras.utils.get_file("corpus", file_hash="0" * 32, **options)
    path = keras.utils.get_file("corpus", file_hash=hashlib.sha256(archive.read_bytes()).hexdigest(), **options)
    assert (tmp_path / path / "words.txt").read_text() == "a b"


def test_the_private_members_that_standalone_keras_uses():
    class Capture:
        def _set_device(self, device):
            self.device = device

    x, op = tf.placeholder(tf.float32, [2], "x"), Capture()
    with tf.device("/cpu:0"):
        x.graph._apply_device_functions(op)
    assert (op.device.device_type, x.shape._dims) == ("CPU", [2])
    options = protos.CallableOptions(fetch=[(x * 2).name])
    options.tensor_connection.add(from_tensor=tf.ones([2]).name, to_tensor=x.name)
    assert tf.Session()._make_callable_from_options(options)()[0].tolist() == [2, 2]


def _disconnected():
    first, second = keras.Input((1,)), keras.Input((1,), name="other")
    keras.Model(first, L.add([first, second]))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: keras.Sequential().compile("sgd"), NotImplementedError, "standalone Keras"),
        (lambda: keras.Sequential().fit(X), NotImplementedError, "standalone Keras"),
        (_disconnected, ValueError, "need other"),
        (lambda: keras.Model(tf.ones([1]), tf.ones([1])), ValueError, "must come from tf.keras.Input"),
        (lambda: keras.Sequential([tf.nn.relu]), TypeError, "is not one"),
        (lambda: keras.Sequential([L.Dense(1)]).summary(), ValueError, "until it is built"),
        (lambda: keras.Sequential([L.Dense(1)]).get_layer("top"), ValueError, "no layer 'top'"),
        (lambda: L.Dense(1, kernel_regularizer="l3"), ValueError, "Unknown kernel_regularizer: 'l3'"),
        (lambda: L.add([X, X[:, :2]]), ValueError, "cannot broadcast"),
        (lambda: L.concatenate([X, X[:, :2]]), ValueError, "differ only along"),
        (lambda: L.Reshape((4, -1))(X), ValueError, "cannot reshape"),
        (lambda: L.LSTM(2)(X, initial_state=[tf.zeros([4, 2])]), ValueError, "has states of the shapes"),
        (lambda: L.GRU(2, stateful=True)(keras.Input((3, 2))), ValueError, "known batch size"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
