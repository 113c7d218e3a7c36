"""Feature columns: recipes that turn a dictionary of raw features into the inputs of a model."""
