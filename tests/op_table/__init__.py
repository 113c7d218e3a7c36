"""One table drives the tests of every op: see case.py for how to write a row."""
