"""The passes from a Program to a Program."""
