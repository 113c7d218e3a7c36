import io
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import gpugraph as tf
from gpugraph.formats import jpeg

RAMP = (np.indices((16, 24, 3)) * np.reshape([4, 5, 20], (3, 1, 1, 1))).sum(0).astype(np.uint8)


def run(tensor):
    with tf.Session() as session:
        return session.run(tensor)


def saved(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def test_jpeg_round_trip_is_close():
    contents = tf.image.encode_jpeg(RAMP, quality=100, chroma_downsampling=False)
    assert np.abs(run(tf.image.decode_jpeg(contents, dct_method="INTEGER_ACCURATE")).astype(int) - RAMP).max() <= 3
    assert run(tf.image.decode_jpeg(contents, channels=1, ratio=4)).shape == (4, 6, 1)


@pytest.mark.parametrize("image_format", ["PNG", "BMP"])
def test_decode_image_finds_the_format(image_format):
    contents = saved(Image.fromarray(RAMP), image_format)
    np.testing.assert_array_equal(run(tf.image.decode_image(contents)), RAMP)
    np.testing.assert_allclose(run(tf.image.decode_image(contents, dtype=tf.float32)), RAMP / 255, rtol=1e-6)


def test_a_palette_gives_colours_and_its_transparency():
    image = Image.new("P", (2, 1), 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    assert run(tf.image.decode_png(saved(image, "PNG")))[0, 0].tolist() == [10, 20, 30]
    assert run(tf.image.decode_png(saved(image, "PNG", transparency=1)))[0, 0].tolist() == [10, 20, 30, 0]


def test_an_animation_is_a_batch():
    red, blue = (Image.new("RGB", (3, 2), colour) for colour in ("red", "blue"))
    contents = saved(red, "GIF", save_all=True, append_images=[blue])
    assert run(tf.image.decode_image(contents))[:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]
    assert run(tf.image.decode_image(contents, expand_animations=False)).shape == (2, 3, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 frames"):
        run(tf.image.decode_png(contents))


@pytest.mark.parametrize("image_format", ["PNG", "JPEG"])
def test_a_cut_off_file_is_an_error(image_format):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid image data"):
        run(tf.image.decode_image(saved(Image.fromarray(RAMP), image_format)[:-40]))


def test_too_many_pixels_are_refused(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(tf.errors.InvalidArgumentError, match="exceeds limit"):
        run(tf.image.decode_png(tf.image.encode_png(RAMP)))


def test_an_unsupported_option_is_refused():
    with pytest.raises(tf.errors.UnimplementedError, match="try_recover_truncated"):
        run(tf.image.decode_jpeg(tf.image.encode_jpeg(RAMP), try_recover_truncated=True))


def test_without_pillow_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(tf.errors.UnimplementedError, match="pip install pillow"):
        run(tf.image.encode_png(RAMP))


@pytest.mark.parametrize(
    ("subsampling", "checksums"),  # recorded from TensorFlow 1.15.5
    [
        ("4:4:4", [582106751, 582106751, 2205565382, 2787044904, 1847362072, 3897689861]),
        ("4:2:2", [4001648563, 1963875699, 4068756054, 2787044904, 630572740, 2647844413]),
        ("4:2:0", [3796995927, 1617257503, 2909968024, 2787044904, 3783691215, 3536773305]),
    ],
)
def test_jpeg_pixels_are_tensorflows_bit_for_bit(subsampling, checksums):
    noise = (np.arange(7 * 19 * 3) ** 2 % 251).astype(np.uint8).reshape(7, 19, 3)
    contents = saved(Image.fromarray(noise), "JPEG", subsampling=subsampling)
    ways = [{}, {"fancy_upscaling": False}, {"dct_method": "INTEGER_ACCURATE"}, {"channels": 1}]
    decoded = run([tf.image.decode_jpeg(contents, **way) for way in [*ways, {"ratio": 2}, {"ratio": 8}]])
    assert [zlib.crc32(pixels.tobytes()) for pixels in decoded] == checksums


@pytest.mark.parametrize("setting", [None, (1, 1, 1, 1, 1)])
def test_a_pillow_that_drops_its_fast_mode_is_noticed(monkeypatch, setting):
    def choose(image, ratio):  # as if Pillow ignored the attribute, or expected something else in it
        image.decoderconfig = setting or image.decoderconfig

    monkeypatch.setattr(jpeg, "_choose_fast_mode", choose)
    monkeypatch.setattr(jpeg, "_has_fast_mode", jpeg._has_fast_mode.__wrapped__)
    contents = tf.image.encode_jpeg(RAMP)
    assert run(tf.image.decode_jpeg(contents, dct_method="INTEGER_ACCURATE", ratio=2)).shape == (8, 12, 3)
    with pytest.raises(tf.errors.UnimplementedError, match="INTEGER_ACCURATE"):
        run(tf.image.decode_jpeg(contents))


def test_a_dct_method_is_honoured_or_refused():
    contents = tf.image.encode_jpeg(RAMP)
    assert run(tf.image.decode_jpeg(contents, dct_method="INTEGER_ACCURATE")).shape == RAMP.shape
    with pytest.raises(tf.errors.UnimplementedError, match="INTEGER_FAST"):
        run(tf.image.decode_jpeg(contents, dct_method="INTEGER_ACCURATE", fancy_upscaling=False))
    with pytest.raises(ValueError, match="dct_method"):
        tf.image.decode_jpeg(contents, dct_method="FLOAT")


def test_a_jpeg_decoded_to_sixteen_bits_is_scaled_as_any_uint8_image():
    contents = saved(Image.new("L", (8, 8), 255), "JPEG")
    assert run(tf.image.decode_image(contents, dtype=tf.uint16)).max() == 255 * 256


def test_decode_image_refuses_other_data():
    with pytest.raises(tf.errors.InvalidArgumentError, match="none of JPEG"):
        run(tf.image.decode_image(b"plain text"))


def test_a_jpeg_is_recognised_and_measured():
    contents = saved(Image.fromarray(RAMP), "JPEG")
    other = saved(Image.fromarray(RAMP), "PNG")
    assert run([tf.io.is_jpeg(contents), tf.io.is_jpeg(other)]) == [True, False]
    assert run(tf.image.extract_jpeg_shape(contents)).tolist() == [16, 24, 3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Invalid JPEG"):
        run(tf.image.extract_jpeg_shape(other))


def test_a_cropped_jpeg_is_a_part_of_the_whole():
    contents = saved(Image.fromarray(RAMP), "JPEG")
    part = tf.image.decode_and_crop_jpeg(contents, [3, 5, 9, 7], channels=3)
    assert part.shape == [9, 7, 3]
    np.testing.assert_array_equal(run(part), run(tf.image.decode_jpeg(contents))[3:12, 5:12])
    with pytest.raises(tf.errors.InvalidArgumentError, match="crop window"):
        run(tf.image.decode_and_crop_jpeg(contents, [9, 0, 8, 1]))


def test_a_jpeg_quality_is_that_of_a_file():
    expected = run(tf.image.decode_jpeg(tf.image.encode_jpeg(RAMP, quality=20)))
    np.testing.assert_array_equal(run(tf.image.adjust_jpeg_quality(RAMP, tf.constant(20))), expected)
    np.testing.assert_array_equal(run(tf.image.random_jpeg_quality(RAMP, 20, 21)), expected)


def test_a_bitmap_keeps_its_alpha_and_is_checked_for_length():
    pixels = np.dstack([RAMP, RAMP[..., 0]])[:3, :5]
    contents = saved(Image.fromarray(pixels), "BMP")
    np.testing.assert_array_equal(run(tf.image.decode_bmp(contents)), pixels)
    np.testing.assert_array_equal(run(tf.image.decode_bmp(contents, 3)), pixels[..., :3])
    with pytest.raises(tf.errors.InvalidArgumentError, match="too few for 5 by 3"):
        run(tf.image.decode_bmp(contents[:-1]))
