"""Records the cases' results. Run it with TensorFlow 1.15.5: `python -m tests.conformance.record [GROUP ...]`."""

import json
import sys

import tensorflow as tf

from tests.conformance import suite

if __name__ == "__main__":
    if tf.__version__ != "1.15.5" or hasattr(tf, "GPUGRAPH_VERSION"):
        sys.exit("Recording needs TensorFlow 1.15.5 itself.")
    for group in sys.argv[1:] or suite.GROUPS:
        cases = suite.cases_of(group)
        rows = [f"{json.dumps(name)}: {json.dumps(suite.result(tf, case))}" for name, case in cases.items()]
        suite.record_path(group).write_text("{\n" + ",\n".join(rows) + "\n}\n")
        print(f"{group}: {len(rows)} recorded")
