"""Estimators: training, evaluation, prediction and export, driven by a model function."""
