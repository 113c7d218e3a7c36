"""Writes devices/kernels/strings/scripts.toml. Run it with TensorFlow 1.15.5."""

import textwrap
from pathlib import Path

import numpy as np
import tensorflow as tf

HEADER = """\
# Unicode's Script property, in the version that TensorFlow 1.15.5 has. Written by tests/golden/record_scripts.py.
# Each entry is a first code point in hexadecimal, and ICU's UScriptCode from there up to the next entry.
"""

if __name__ == "__main__":
    with tf.Session() as session:
        scripts = session.run(tf.strings.unicode_script(tf.range(0x110000)))
    entries = " ".join(f"{start:x}:{scripts[start]}" for start in np.flatnonzero(np.diff(scripts, prepend=-1)))
    path = Path(__file__).resolve().parents[2] / "devices" / "kernels" / "strings" / "scripts.toml"
    path.write_text(f'{HEADER}ranges = """\n{textwrap.fill(entries, 120)}\n"""\n')
