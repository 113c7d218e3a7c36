"""Attention and decoders."""
