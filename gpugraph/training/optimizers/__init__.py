"""Optimizers, their slots, learning rate schedules and moving averages."""
