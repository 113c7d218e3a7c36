"""Loops, their containers, and assertions."""
