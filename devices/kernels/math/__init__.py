"""Elementwise functions, reductions and scans."""
