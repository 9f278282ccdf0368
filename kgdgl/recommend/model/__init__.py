"""The recommenders' torch modules."""
