"""Interactions and catalogues, as likes and a graph of items."""
