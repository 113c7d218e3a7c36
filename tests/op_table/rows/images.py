from tests.op_table.case import FLOAT32, Case, given, ints, normal, uniform

COVERED_ELSEWHERE = {"tests/ops/test_image_files.py": "DecodeJpeg DecodeGif DecodeBmp EncodeJpeg"}

PIXELS = ints(2, 2, 3, high=256, dtype="uint8")
COLOURS = uniform(0, 1, 2, 2, 3)


def image(name, *arguments, inputs=(COLOURS,), limits=(), tolerance=None, note="", **options):
    def build(tf, *tensors):
        return getattr(tf.image, name)(*tensors, *arguments, **options)

    title = " ".join([name, *map(str, arguments), *options, note]).strip()
    return Case(title, build, inputs, FLOAT32, tolerance=tolerance, limits=dict(limits))


def resizes(name, *options):
    return [
        image(name, size, inputs=[normal(1, 3, 4, 1)], **dict.fromkeys(chosen, True))
        for size in ([5, 3], [2, 7])
        for chosen in [(), *([option] for option in options)]
    ]


def geometry(name, *arguments, **options):
    return [
        image(name, *arguments, inputs=[normal(3, 4, 1)], **options),
        image(name, *arguments, inputs=[normal(2, 3, 4, 1)], note="batch", **options),
    ]


def conversions(tf, x):
    return [tf.image.convert_image_dtype(x, dtype, saturate=True) for dtype in ("uint8", "int16", "float32", "float64")]


CASES = [
    *resizes("resize_bilinear", "align_corners", "half_pixel_centers"),
    *resizes("resize_nearest_neighbor", "align_corners", "half_pixel_centers"),
    *resizes("resize_bicubic", "align_corners", "half_pixel_centers"),
    *resizes("resize_area", "align_corners"),
    image("resize_images", [3, 1], inputs=[PIXELS]),
    image("resize_images", [2, 2], inputs=[PIXELS]),
    image("resize_images", inputs=[PIXELS, given([1, 3], "int32")], method=1),
    image("resize_images", [2, 2], inputs=[normal(4, 8, 1)], preserve_aspect_ratio=True),
    Case("resize to nothing", lambda tf, x: tf.image.resize_images(x, [0, 1]), [COLOURS], error="InvalidArgumentError"),
    *geometry("crop_to_bounding_box", 1, 1, 2, 2),
    *geometry("pad_to_bounding_box", 1, 0, 4, 5),
    *geometry("resize_image_with_crop_or_pad", 6, 1),
    *geometry("resize_image_with_pad", 2, 5),
    *geometry("central_crop", 0.4),
    *geometry("flip_left_right"),
    *geometry("flip_up_down"),
    *geometry("transpose"),
    *[case for k in (1, 2, -1) for case in geometry("rot90", k)],
    image("rot90", inputs=[normal(2, 3, 1), given(5, "int32")]),
    Case("crop too far", lambda tf, x: tf.image.crop_to_bounding_box(x, 1, 1, 2, 2), [COLOURS], error="ValueError"),
    Case("pad too little", lambda tf, x: tf.image.pad_to_bounding_box(x, 1, 1, 2, 2), [COLOURS], error="ValueError"),
    Case("random flip", lambda tf, x: tf.image.random_flip_left_right(x, 3), [normal(1, 2, 1)], runs=5),
    Case("random flips", lambda tf, x: tf.image.random_flip_up_down(x, 3), [normal(4, 2, 1, 1)]),
    Case("random_crop", lambda tf, x: tf.random_crop(x, [2, 2], 3), [normal(4, 4)], runs=3),
    Case("random_crop too large", lambda tf, x: tf.random_crop(x, [5]), [normal(4)], error="InvalidArgumentError"),
    Case("convert floats", conversions, [given([-0.5, 0, 0.3, 1, 2])], FLOAT32),
    Case("convert uint8", conversions, [given([0, 1, 128, 255], "uint8")]),
    Case("convert int32", conversions, [given([0, 2**24, 2**31 - 1], "int32")]),
    image("adjust_brightness", 0.3),
    image("adjust_brightness", 0.3, inputs=[PIXELS], note="uint8"),
    image("adjust_contrast", 1.7),
    image("adjust_hue", -0.3),
    image("adjust_hue", 0.2, inputs=[given([[[0.5, 0.5, 0.5], [200, 10, -5]]])], note="beyond the range"),
    image("adjust_saturation", 1.5),
    image("adjust_gamma", 0.5, 2),
    image("random_brightness", 0.2, seed=1),
    image("random_contrast", 0.5, 1.5, seed=1),
    image("random_hue", 0.2, seed=1),
    image("random_saturation", 0.5, 1.5, seed=1),
    image(
        "rgb_to_hsv",
        inputs=[uniform(0, 1, 8, 3)],
        limits={"graph": "TF's gradient is the same formula in far more nodes"},
    ),
    image(
        "rgb_to_hsv", inputs=[given([[0, 0, 0], [1, 1, 1], [1, 1, 0]])], note="greys", limits={"gradient": "at ties"}
    ),
    image("hsv_to_rgb", inputs=[uniform(0, 1, 8, 3)]),
    image("rgb_to_grayscale"),
    image("grayscale_to_rgb", inputs=[normal(2, 2, 1)]),
    *geometry("per_image_standardization"),
    image("draw_bounding_boxes", inputs=[normal(1, 4, 5, 1), given([[[0.1, 0.3, 0.7, 1], [0.9, 0, 0.1, 1]]])]),
    image("draw_bounding_boxes", inputs=[normal(1, 2, 3, 3), given([[[0, 0, 1, 0.1], [-1, 0.6, 0.1, 2]]])], note="RGB"),
    image("draw_bounding_boxes", inputs=[normal(1, 2, 2, 3), given([[[0, 0, 0, 1]]])], colors=[[0.1, 0.2, 0.3, 1]]),
    image(
        "sample_distorted_bounding_box",
        inputs=[given([20, 30, 3], "int32"), given([[[0.1, 0.2, 0.7, 0.9]]])],
        seed=1,
    ),
    Case("PNG", lambda tf, x: [tf.image.decode_png(tf.image.encode_png(x), n) for n in (0, 4)], [PIXELS]),
    Case(
        "PNG of 16 bits",
        lambda tf, x: [tf.image.decode_png(tf.image.encode_png(x), 0, d) for d in ("uint8", "uint16")],
        [ints(2, 2, 1, high=65536, dtype="uint16")],
    ),
    Case(
        "not an image",
        lambda tf, x: tf.image.decode_png(x),
        [given("plain text", "string")],
        error="InvalidArgumentError",
    ),
]
