"""Invertible functions with known Jacobians, by which one distribution is made from another."""
