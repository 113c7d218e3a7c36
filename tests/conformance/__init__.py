"""Small programs whose results were recorded from TensorFlow 1.15.5.

A case is a function `case_NAME(tf, tmp)` in a `*_cases.py` file. It starts in an empty default graph, may write in the
directory `tmp`, and returns plain data. TensorFlow runs the cases on Python 3.7, so keep to its syntax. To record:

    python -m tests.conformance.record [core | pitfall | network | program ...]

To run the cases anywhere else, on a GPU for instance, parametrize a test over `CASES` and call `check`, from `suite`.
"""
