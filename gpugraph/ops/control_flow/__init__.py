"""Branches, loops and assertions."""
