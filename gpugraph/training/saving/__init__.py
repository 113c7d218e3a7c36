"""Checkpoints, meta graphs and SavedModels."""
