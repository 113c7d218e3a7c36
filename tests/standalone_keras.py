"""Trains, saves and reloads models with the standalone Keras that is on the path: `gpugraph tests/standalone_keras.py`.

It needs `keras==2.2.4` or `keras==2.3.1`, and h5py. A fault ends it with a traceback.
"""

import os
import tempfile

import numpy as np

RANDOM = np.random.RandomState(0)
IMAGES = RANDOM.randn(64, 8, 8, 1).astype("float32") + np.repeat([-1, 1] * 32, 64).reshape(64, 8, 8, 1)
WORDS = RANDOM.randint(1, 10, size=(64, 5)) * (np.arange(5) >= RANDOM.randint(3, size=(64, 1)))


def check_reloading(keras, model, x, y, path):
    """The copy predicts alike, and has the optimizer's state."""
    model.save(path)
    copy = keras.models.load_model(path)
    np.testing.assert_allclose(copy.predict(x), model.predict(x), atol=1e-5)
    np.testing.assert_equal(copy.optimizer.get_weights(), model.optimizer.get_weights())
    np.testing.assert_allclose(copy.evaluate(x, y, verbose=0), model.evaluate(x, y, verbose=0), atol=1e-5)


def convolutional(keras):
    L = keras.layers
    norm = L.BatchNormalization(momentum=0.5)
    layers = [L.Conv2D(4, 3, input_shape=(8, 8, 1)), norm, L.MaxPool2D(), L.Flatten(), L.Dropout(0.2)]
    model = keras.Sequential([*layers, L.Dense(2, activation="softmax", kernel_regularizer="l2")])
    model.compile(keras.optimizers.Adam(0.02), "categorical_crossentropy", metrics=["accuracy"])
    labels = keras.utils.to_categorical(np.arange(64) % 2)

    class Batches(keras.utils.Sequence):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return IMAGES[index::4], labels[index::4]

    callbacks = [
        keras.callbacks.ModelCheckpoint("best.h5", save_best_only=True, save_weights_only=True),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.02 / (1 + epoch)),
        keras.callbacks.EarlyStopping(patience=10),
        keras.callbacks.TensorBoard("logs", histogram_freq=2),
    ]
    history = model.fit(IMAGES, labels, 16, 3, 0, callbacks, validation_split=0.25).history
    assert history["val_loss"][-1] < 0.4, history
    assert np.isclose(keras.backend.get_value(model.optimizer.lr), 0.02 / 3)
    assert np.abs(norm.get_weights()[2]).max() > 0 and os.listdir("logs")
    model.load_weights("best.h5")
    model.fit_generator(Batches(), verbose=0, workers=2)
    model.fit_generator(iter(Batches()), 4, verbose=0)
    assert model.evaluate_generator(Batches())[1] > 0.9
    check_reloading(keras, model, IMAGES, labels, "convolutional.h5")

    import tensorflow as tf

    expected = model.predict(IMAGES)
    with tf.Graph().as_default():  # `tf.keras` takes over the trained model
        twin = tf.keras.models.model_from_json(model.to_json())
        twin.load_weights("convolutional.h5")
        np.testing.assert_allclose(twin.predict(IMAGES), expected, atol=1e-5)


def recurrent(keras):
    L = keras.layers
    words = keras.Input((None,), dtype="int32")
    vectors = L.Embedding(10, 4, mask_zero=True)(words)
    state = L.LSTM(5, dropout=0.1, implementation=2)(vectors)
    model = keras.Model(words, L.Dense(1, activation="sigmoid")(state))
    model.compile(keras.optimizers.RMSprop(0.03), "binary_crossentropy")
    labels = WORDS[:, -1] > 4
    losses = model.fit(WORDS, labels, 32, 8, 0).history["loss"]
    assert losses[-1] < 0.7 * losses[0], losses
    np.testing.assert_allclose(model.predict(np.array([[0, 0, 3, 7]])), model.predict(np.array([[3, 7]])), atol=1e-6)
    check_reloading(keras, model, WORDS, labels, "recurrent.h5")


def among_tensors(keras):
    """A model is fed by tensors, trained by one of TensorFlow's optimizers, and mixed with `tf.layers`."""
    import tensorflow as tf

    model = keras.Sequential([keras.layers.Lambda(tf.layers.flatten, input_shape=(2, 1)), keras.layers.Dense(1)])
    model.compile(tf.train.GradientDescentOptimizer(0.1), "mse")
    losses = model.fit(tf.ones([4, 2, 1]), tf.fill([4, 1], 9.0), steps_per_epoch=5, epochs=2, verbose=0).history["loss"]
    assert losses[1] < 0.01 * losses[0], losses
    assert keras.layers.Dense(3)(tf.layers.dense(tf.ones([1, 2]), 2)).shape == (1, 3)


def main():
    with tempfile.TemporaryDirectory() as directory:
        os.environ["KERAS_HOME"] = directory
        os.chdir(directory)
        import keras

        for check in (convolutional, recurrent, among_tensors):
            np.random.seed(0)
            keras.backend.clear_session()
            check(keras)
        print(f"Keras {keras.__version__} trains, saves and reloads")


if __name__ == "__main__":
    main()
