"""`slim.nets`: well-known image classifiers, with the variable names of their published checkpoints."""
