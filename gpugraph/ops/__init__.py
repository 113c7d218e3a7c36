"""The ops, one family a file: definition, builder, shape rule and gradient together."""
