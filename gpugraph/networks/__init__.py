"""Layers, recurrent cells, losses and metrics, built from the ops and variables below them."""
