"""TensorFlow 1.x's programming model on NumPy or CuPy."""
