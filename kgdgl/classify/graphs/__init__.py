"""Classifying whole graphs."""
