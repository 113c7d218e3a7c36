"""TensorFlow's inner modules, which programs import by their paths although they were never public."""
