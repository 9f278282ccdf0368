"""Classifying the entities of a graph, and whole graphs."""
