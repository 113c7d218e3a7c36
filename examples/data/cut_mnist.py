"""Cuts the sample in mnist/ from the four full IDX files: python cut_mnist.py DIRECTORY"""

import gzip
import math
import struct
import sys
from pathlib import Path

COUNTS = {"train": 4500, "t10k": 1000}

for split, count in COUNTS.items():
    for name, item_shape in (f"{split}-images-idx3-ubyte", (28, 28)), (f"{split}-labels-idx1-ubyte", ()):
        header = struct.pack(f">HBB{1 + len(item_shape)}I", 0, 8, 1 + len(item_shape), count, *item_shape)
        items = Path(sys.argv[1], name).read_bytes()[len(header) :][: count * math.prod(item_shape)]
        (Path(__file__).parent / "mnist" / f"{name}.gz").write_bytes(gzip.compress(header + items, mtime=0))
