"""Differentiation: adds to a graph the ops that compute its gradients."""
