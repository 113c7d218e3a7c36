"""Optimizers, schedules, moving averages, and saving and restoring."""
