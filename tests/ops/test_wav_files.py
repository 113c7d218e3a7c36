import struct

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.ops.signal import audio

SOUND = np.array([[0.5, -0.25], [-1, 0.75], [0, 0.125]], np.float32)
PCM16 = (SOUND * 2**15).astype("<i2").tobytes()


def run(fetches):
    with tf.Session() as session:
        return session.run(fetches)


def chunk(name, body, length=None):
    return name + struct.pack("<I", len(body) if length is None else length) + body + b"\0" * (len(body) % 2)


def header(bits=16, tag=1, extension=b"", channels=2):
    frame_bytes = channels * bits // 8
    return chunk(
        b"fmt ", struct.pack("<HHIIHH", tag, channels, 8000, 8000 * frame_bytes, frame_bytes, bits) + extension
    )


def wav(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


DATA = chunk(b"data", PCM16)
WORDS = (SOUND.astype(float) * 2**31).astype("<i4")
SAVED = {
    "plain": wav(header(), DATA),
    "long format": wav(header(extension=b"\0\0"), DATA),
    "tags": wav(chunk(b"JUNK", bytes(28)), header(), chunk(b"LIST", b"INFOodd"), DATA, chunk(b"id3 ", b"ID3")),
    "unpadded": wav(header(), chunk(b"LIST", b"odd")[:-1], DATA),
    "trailing bytes": wav(header(), DATA) + b"\xff" * 9,
    "piped": wav(header(), chunk(b"data", PCM16, 0xFFFFFFFF)),
    "extensible": wav(header(tag=0xFFFE, extension=struct.pack("<HHIH14x", 22, 16, 3, 1)), DATA),
    "8 bits": wav(header(8), chunk(b"data", (SOUND * 128 + 128).astype("u1").tobytes())),
    "24 bits": wav(header(24), chunk(b"data", WORDS.view("u1").reshape(-1, 4)[:, 1:].tobytes())),
    "32 bits": wav(header(32), chunk(b"data", WORDS.tobytes())),
    "floats": wav(header(32, 3), chunk(b"fact", bytes(4)), chunk(b"data", SOUND.tobytes())),
}
DAMAGED = {
    "not a WAV file": b"ID3\x04 an MP3 by another name",
    "cut short": SAVED["plain"][:-3],
    "no chunk b'data'": wav(header()),
    "no chunk begins at byte 36": wav(header(), bytes(1000)),
    "do not fit 0 channels": wav(header(channels=0), DATA),
    "10 bytes in frames of 4": wav(header(), chunk(b"data", PCM16[:-2])),
    "format 7": wav(header(8, 7), DATA),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_are_read_as_programs_save_them(form):
    decoded = run(tf.audio.decode_wav(SAVED[form]))
    np.testing.assert_array_equal(decoded.audio, SOUND, strict=True)
    assert decoded.sample_rate == 8000


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_file_is_refused(message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(tf.audio.decode_wav(DAMAGED[message]))


def test_missing_channels_repeat_the_last_and_missing_samples_are_silent():
    more, fewer = (tf.audio.decode_wav(SAVED["plain"], *sizes).audio for sizes in ((3, 4), (1, 2)))
    assert more.shape == [4, 3]
    np.testing.assert_array_equal(run(more), [*SOUND[:, [0, 1, 1]], [0, 0, 0]])
    np.testing.assert_array_equal(run(fewer), SOUND[:2, :1])


def test_samples_are_rounded_and_clipped_as_in_tensorflow():
    sound = [[0.5 / 2**15, 1.5 / 2**15], [-0.5 / 2**15, 2.5 / 2**15], [1, -2], [np.nan, 0.3]]
    samples = struct.pack("<8h", 1, 2, -1, 3, 32767, -32768, 0, 9830)
    assert run(tf.audio.encode_wav(sound, 8000)) == wav(header(), chunk(b"data", samples))
    with pytest.raises(tf.errors.InvalidArgumentError, match="at 0 Hz"):
        run(tf.audio.encode_wav(sound, 0))


def test_each_channel_has_a_spectrogram_of_its_own():
    # TensorFlow 1.15 starts a channel with the samples that were left over from the one before.
    stereo = np.random.default_rng(0).normal(size=(10, 2)).astype(np.float32)
    both, second = run([audio.audio_spectrogram(each, 5, 4) for each in (stereo, stereo[:, 1:])])
    np.testing.assert_array_equal(both[1:], second)


def test_filters_above_half_of_the_sample_rate_are_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="upper_frequency_limit"):
        run(audio.mfcc(tf.ones([1, 1, 9]), 4000))
