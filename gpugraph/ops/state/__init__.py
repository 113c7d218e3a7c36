"""Ops on variables and tables."""
