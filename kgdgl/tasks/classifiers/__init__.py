"""The node and graph classifiers."""
