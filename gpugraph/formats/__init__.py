"""TensorFlow's file formats, in terms of NumPy arrays, protocol buffers and paths."""
