"""Rows for real Fourier transforms, frames, windows and the features of speech."""

from tests.op_table.case import FLOAT32, Case, fixed, given, normal, positive, raw
from tests.op_table.special.exclusions import DENORMAL, NOT_FINITE, VALUE, WITH_EITHER, WITH_ZEROS, ZERO, Exclusion

COVERED_ELSEWHERE = {"tests/ops/test_wav_files.py": "DecodeWav EncodeWav"}
INTERPRETED = {
    "a library does the work": "AudioSpectrogram RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D",
}
TRANSFORMS = {"spectra": "complex gradients|i?rfft.*|stft|dct.*|mfccs|AudioSpectrogram"}
EXCLUSIONS = [
    Exclusion(
        "Which parts of a spectrum are NaN depends on which multiplications by 0 and 1 the transform leaves out.",
        TRANSFORMS,
        (VALUE, NOT_FINITE),
        WITH_EITHER,
    ),
    Exclusion("The sign of a transform's zero depends on the order of its sums.", TRANSFORMS, (ZERO,), WITH_ZEROS),
    Exclusion(
        "Frames that do not overlap make sums of one term, which TensorFlow copies without adding.",
        {"spectra": "overlap_and_add"},
        (ZERO, DENORMAL),
        WITH_ZEROS,
        r"values\[2\]",
    ),
]
MORE_KNOWN = {"unknown_nodes": "some inner nodes know a size that they do not in TensorFlow"}
NONE_IN_TF = {"tf_gradient": "TensorFlow has none"}


def parts(tf, z):
    return [tf.real(z), tf.imag(z)]


def case(name, build, *inputs, **options):
    return Case(name, build, inputs, FLOAT32, **options)


def forward(name, shape, *lengths, **options):
    return case(
        name, lambda tf, x: parts(tf, getattr(tf.signal, name.split()[0])(x, *lengths)), normal(*shape), **options
    )


def inverse(name, shape, *lengths, **options):
    def build(tf, x, y):
        return getattr(tf.signal, name.split()[0])(tf.complex(x, y), *lengths)

    return case(name, build, normal(*shape), normal(*shape), **options)


def restored(tf, x):
    spectra = tf.signal.stft(x, 6, 2)
    return [*parts(tf, spectra), tf.signal.inverse_stft(spectra, 6, 2, window_fn=tf.signal.inverse_stft_window_fn(2))]


def cosines(tf, x):
    plain = [tf.signal.dct(x, kind) for kind in (1, 2, 3)]
    return [*plain, tf.signal.dct(x, norm="ortho"), tf.signal.idct(x, norm="ortho")]


def speech(tf, x):
    power = raw(tf, "AudioSpectrogram", x, window_size=12, stride=5, magnitude_squared=True)
    return [power, raw(tf, "AudioSpectrogram", x, window_size=4, stride=9)]


CASES = [
    case("complex gradients", lambda tf, x: parts(tf, tf.ifft2d(tf.fft(tf.complex(x, -x)))), normal(2, 3)),
    forward("rfft", (2, 4)),
    forward("rfft padded", (2, 3), [5]),
    forward("rfft2d", (3, 4), limits={"graph": "the gradient is a transform, where TensorFlow's multiplies matrices"}),
    forward("rfft3d", (2, 3, 5), [3, 2, 4], limits=NONE_IN_TF),
    inverse("irfft", (2, 3)),
    inverse("irfft padded", (2, 2), [5]),
    inverse("irfft2d", (3, 3)),
    inverse("irfft3d", (2, 2, 3), limits=NONE_IN_TF),
    case("short RFFT", lambda tf, x: raw(tf, "RFFT", x, [8]), normal(4), error="InvalidArgumentError"),
    case(
        "shifts",
        lambda tf, x: [tf.signal.fftshift(x), tf.signal.ifftshift(x, 1), tf.signal.ifftshift(x, [0])],
        normal(3, 5),
        limits={"unknown": "TensorFlow needs the sizes"},
    ),
    case("windows", lambda tf: [tf.signal.hann_window(6), tf.signal.hamming_window(5), tf.signal.hann_window(1)]),
    case("fed window", lambda tf, n: tf.signal.hamming_window(n, False), given(4, "int32")),
    case(
        "frame",
        lambda tf, x: [tf.signal.frame(x, 4, 2), tf.signal.frame(x, 3, 2, True, -1.0, 0)],
        normal(3, 7),
        limits=MORE_KNOWN,
    ),
    case("fed frame", lambda tf, x, n: tf.signal.frame(x, n, 4), normal(11), given(6, "int32")),
    case("overlap_and_add", lambda tf, x: [tf.signal.overlap_and_add(x, step) for step in (2, 3, 4)], normal(2, 3, 3)),
    case("stft", restored, normal(10), limits=MORE_KNOWN),
    case("dct", cosines, normal(2, 4), tolerance=2e-5),
    case(
        "dct resized",
        lambda tf, x: [tf.signal.dct(x, n=n) for n in (2, 5)],
        normal(3),
        limits={"unknown": "TensorFlow needs the size"},
    ),
    case("mel weights", lambda tf: tf.signal.linear_to_mel_weight_matrix(4, 9)),
    case("mfccs", lambda tf, x: tf.signal.mfccs_from_log_mel_spectrograms(x), normal(2, 5)),
    case("AudioSpectrogram", speech, fixed(normal(23, 1))),
    case(
        "Mfcc",
        lambda tf, x: [
            raw(tf, "Mfcc", x, 16000),
            raw(tf, "Mfcc", x, 8000, filterbank_channel_count=5, dct_coefficient_count=4),
        ],
        fixed(positive(1, 2, 33)),
    ),
]
