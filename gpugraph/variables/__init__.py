"""Variables, the scopes that share them, and their initializers and regularizers."""
