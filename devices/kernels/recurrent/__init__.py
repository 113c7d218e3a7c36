"""Recurrent cells and networks that are single ops, and the end of a beam search."""
