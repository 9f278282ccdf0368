"""Classifying the entities of one graph."""
