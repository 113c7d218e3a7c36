import numpy as np

from tests.op_table.case import FLOAT32, Case, given, normal, raw

RANDOM = np.random.RandomState(0)
X = RANDOM.uniform(-3, 7, 24).round(3).astype("float32")
KINKS = {"numeric": "the gradient passes straight through the rounding", "second": "the gradient ops have none"}
WINDOW = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}


def levels(tf, *shape, dtype="quint8", seed=0):
    low, high = (0, 256) if dtype == "quint8" else (-(2**20), 2**20)
    values = np.random.RandomState(seed).randint(low, high, shape)
    return tf.constant(values.astype(tf.as_dtype(dtype).as_numpy_dtype), dtype)


def round_trip(dtype, mode, **options):
    def build(tf):
        quantized = tf.quantize(X, -2.5, 6.0, tf.as_dtype(dtype), mode, **options)
        return quantized, tf.dequantize(*quantized, mode=mode)

    return Case(f"quantize {dtype} {mode} {' '.join(options.values())}".strip(), build)


def simulated(name, build, *inputs):
    return Case(name, build, [normal(4, 3), *inputs], dtypes=FLOAT32, limits=KINKS)


def summed(op_type, **attrs):
    """The sums have 32 bits, of which TensorFlow's floats get the last ones wrong, so compare what they stand for."""

    def build(tf):
        types = {name: tf.as_dtype(dtype) for name, dtype in attrs.items()}
        total, low, high = raw(tf, op_type, levels(tf, 2, 3), levels(tf, 3, seed=1), -1.0, 4.0, 0.0, 2.0, **types)
        return tf.dequantize(total, low, high, "SCALED"), low, high

    return Case(op_type, build, tolerance=2e-2)


COVERED_ELSEWHERE = {
    "tests/addons/test_towers.py": "BytesInUse BytesLimit MaxBytesInUse",
    "tests/conformance/test_conformance.py": "DeleteSessionTensor GetSessionHandle GetSessionTensor",
}

CASES = [
    *(
        round_trip(dtype, mode)
        for dtype in ("quint8", "qint8", "quint16")
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    ),
    round_trip("qint8", "SCALED", round_mode="HALF_TO_EVEN"),
    Case("quantize in a tiny range", lambda tf: tf.quantize_v2([0.0, 0.001], 0.0, 0.0, tf.quint8)),
    Case("quantize in a reversed range", lambda tf: tf.quantize(X, 1.0, 0.0, tf.quint8), error="InvalidArgumentError"),
    Case("RequantizationRange", lambda tf: raw(tf, "RequantizationRange", levels(tf, 9, dtype="qint32"), -9e3, 9e3)),
    Case(
        "Requantize",
        lambda tf: raw(tf, "Requantize", levels(tf, 20, dtype="qint32"), -9e3, 9e3, -3.0, 4.0, out_type=tf.quint8),
    ),
    Case(
        "QuantizeDownAndShrinkRange",
        lambda tf: raw(tf, "QuantizeDownAndShrinkRange", levels(tf, 20, dtype="qint32"), -9e3, 9e3, out_type=tf.quint8),
    ),
    Case(
        "QuantizedMul",
        lambda tf: raw(tf, "QuantizedMul", levels(tf, 2, 3), levels(tf, 3, seed=1), -1.0, 4.0, -2.0, 2.5),
    ),
    summed("QuantizedAdd"),
    summed("QuantizedBiasAdd", out_type="qint32"),
    Case(
        "QuantizedMatMul",
        lambda tf: raw(
            tf, "QuantizedMatMul", levels(tf, 3, 2), levels(tf, 3, 4, seed=1), -1.0, 4.0, -2.0, 2.5, transpose_a=True
        ),
    ),
    Case(
        "quantized_conv2d",
        lambda tf: tf.nn.quantized_conv2d(
            levels(tf, 1, 4, 5, 2), levels(tf, 3, 2, 2, 3, seed=1), -1.0, 4.0, -2.0, 2.5, [1, 2, 2, 1], "SAME"
        ),
    ),
    *(
        Case(op_type, lambda tf, op_type=op_type: raw(tf, op_type, levels(tf, 12), -4.0, 9.0))
        for op_type in ("QuantizedRelu", "QuantizedRelu6")
    ),
    Case(
        "quantized_relu_x",
        lambda tf: tf.nn.quantized_relu_x(levels(tf, 12), 6.0, -4.0, 9.0),
        reference=lambda tf: raw(tf, "QuantizedRelu6", levels(tf, 12), -4.0, 9.0),
    ),
    Case("quantized_avg_pool", lambda tf: tf.nn.quantized_avg_pool(levels(tf, 1, 3, 4, 2), 0.0, 1.0, **WINDOW)),
    Case("quantized_max_pool", lambda tf: tf.nn.quantized_max_pool(levels(tf, 1, 3, 4, 2), 0.0, 1.0, **WINDOW)),
    Case("QuantizedReshape", lambda tf: raw(tf, "QuantizedReshape", levels(tf, 2, 3), [-1, 2], 0.0, 1.0)),
    Case(
        "quantized_concat",
        lambda tf: tf.quantized_concat(1, [levels(tf, 2, 3), levels(tf, 2, 1, seed=1)], [-1.0, 0.0], [4.0, 1.3]),
    ),
    Case("moving quantized numbers", lambda tf: tf.transpose(tf.concat([levels(tf, 2, 3)[:1], levels(tf, 1, 3)], 0))),
    simulated("fake_quant args", lambda tf, x: tf.fake_quant_with_min_max_args(x, -1.1, 2, 4, narrow_range=True)),
    simulated(
        "fake_quant vars",
        lambda tf, x, low, high: tf.fake_quant_with_min_max_vars(x, low, high),
        given(-0.9),
        given(1.7),
    ),
    simulated(
        "fake_quant per channel",
        lambda tf, x, low, high: tf.fake_quant_with_min_max_vars_per_channel(x, low, high, num_bits=5),
        given([-0.9, 0.2, -3]),
        given([1.7, 2, -0.5]),
    ),
    Case("fake_quant with an unset range", lambda tf: tf.fake_quant_with_min_max_vars(X, 0.0, 0.0)),
    Case(
        "fake_quant with one bit",
        lambda tf: tf.fake_quant_with_min_max_args(X, num_bits=1),
        error="InvalidArgumentError",
    ),
    simulated(
        "quantize_and_dequantize", lambda tf, x: tf.quantization.quantize_and_dequantize(x, 0.0, 0.0, num_bits=4)
    ),
    simulated(
        "quantize_and_dequantize in a range",
        lambda tf, x: tf.quantization.quantize_and_dequantize(x, -1.0, 2.0, False, 3, True, "HALF_UP"),
    ),
    Case(
        "QuantizeAndDequantize",
        lambda tf: raw(tf, "QuantizeAndDequantize", X, num_bits=4),
        limits={"tf": "only graphs of 2016 may have it"},
    ),
    simulated(
        "QuantizeAndDequantizeV3", lambda tf, x: raw(tf, "QuantizeAndDequantizeV3", x, -2.0, 1.0, 5, narrow_range=True)
    ),
]
