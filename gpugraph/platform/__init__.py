"""What TF1 programs use beside the graph: flags, logging, files and tests."""
