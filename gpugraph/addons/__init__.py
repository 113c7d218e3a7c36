"""The libraries of `tf.contrib`. That name itself is taken by the public module `gpugraph.contrib`."""

import os

__path__.append(os.path.join(__path__[0], "packed.zip"))  # where an installation has them; see setup.py
