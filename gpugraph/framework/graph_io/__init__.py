"""Graphs to and from GraphDef and MetaGraphDef."""
